#pragma once

#include "codegen/cuda/arithmetic.h"
#include "codegen/cuda/hardware.h"
#include "ir/graph.h"

namespace stoker::codegen::cuda {

/// Kernels copy their operands in chunks of this many bytes.
inline constexpr int chunk_bytes = 16;
/// A tile of a contraction has a multiple of this many columns, all in one group.
inline constexpr int column_unit = 32;

inline std::int64_t chunk_elements(DataType type) {
  return chunk_bytes / static_cast<std::int64_t>(size_of(type));
}

/// Rewrites a stretch so that every node that is left has a kernel, and folds its constants:
///
/// - A product with one right-hand matrix is a Conv with no spatial axes. Other products take b transposed.
/// - Contractions and attention have operands of the type that they multiply, with depths of whole chunks.
/// - A Conv is depthwise, or its groups have whole chunks of inputs and whole units of outputs.
/// - Softmax and Normalize work along rows, and a Scatter has a reduction. No ArgReduce is left.
ir::GraphPtr legalize(const ir::Graph& graph, const Arithmetic& arithmetic, const Hardware& hardware);

/// The part of `legalize` for a MatMul or Conv on the operands `a` and `b`, which it multiplies as `type`.
ir::Edge legalize_contraction(const ir::Node& node, ir::Edge a, ir::Edge b, DataType type);

/// Whether a Conv, before or after `legalize`, goes to the depthwise kernel.
bool is_depthwise(const ir::Node& node);

}  // namespace stoker::codegen::cuda
