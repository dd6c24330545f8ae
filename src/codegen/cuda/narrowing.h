#pragma once

#include <vector>

#include "codegen/cuda/kernel_source.h"

namespace stoker::codegen::cuda {

/// Sizes with no bound call for 64-bit indices, which can double a kernel's work, and which few runs need.
/// This gives each step's kernels 32-bit ones, and puts before them a wide kernel for the runs that are too
/// large.
void narrow_indices(std::vector<std::vector<Kernel>>& steps, const ir::Graph& graph, PlanBuilder& plan);

}  // namespace stoker::codegen::cuda
