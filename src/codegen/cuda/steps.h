#pragma once

#include <span>
#include <vector>

#include "codegen/cuda/hardware.h"
#include "codegen/cuda/kernel_source.h"
#include "codegen/plan_builder.h"

namespace stoker::codegen::cuda {

/// Compiles kernels into `plan`, and makes a step of each list of them. The kernels of a list do the same
/// work on the same buffers.
std::vector<Step> make_steps(std::vector<std::vector<Kernel>> kernels, const Hardware& hardware,
                             PlanBuilder& plan);

}  // namespace stoker::codegen::cuda
