#pragma once

#include "codegen/cuda/arithmetic.h"
#include "ir/graph.h"

namespace stoker::compile {

/// A graph that, run in fp32, rounds where a GPU may: the operands of contractions, and the values that may
/// be stored as halves. A GPU fuses some of those values away, and so rounds less often.
ir::GraphPtr imitate_gpu(const ir::Graph& graph, const codegen::cuda::Arithmetic& arithmetic);

}  // namespace stoker::compile
