#pragma once

#include <vector>

#include "codegen/cuda/arithmetic.h"
#include "ir/graph.h"

namespace stoker::codegen::cuda {

/// Tells, by node id, which fp32 values may be rounded to halves on their way through memory.
///
/// Registers always hold fp32, so this is all that a lower precision does outside contractions. Activations
/// qualify. Sums, squares, masks and whatever comes from the caller's fp32 or integer inputs do not, as
/// nothing says that they are within a half's range.
std::vector<bool> find_half_storage(const ir::Graph& graph, const Arithmetic& arithmetic);

}  // namespace stoker::codegen::cuda
