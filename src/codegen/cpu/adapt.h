#pragma once

#include <stoker/types.h>

#include "ir/graph.h"

namespace stoker::codegen::cpu {

/// Restates the nodes that the CPU's kernels cannot take as they are, or would take slowly.
ir::GraphPtr adapt_to_kernels(const ir::GraphPtr& source, Precision precision);

}  // namespace stoker::codegen::cpu
