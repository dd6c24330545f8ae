#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codegen/cuda/tasks.h"

namespace stoker::codegen::cuda {

/// Gives the index of each task's fastest candidate, measured on the GPU between the task's neighbours, or
/// remembered from an earlier build. Candidates come in the order of their estimates, and `defaults` has the
/// kernel of each first one. One whose result is not that kernel's is passed over.
std::vector<std::size_t> tune(std::span<const Task> tasks, std::span<const Kernel> defaults,
                              std::span<const Place> inputs, const Hardware& hardware,
                              const PlanBuilder& plan, const std::shared_ptr<const gpu::Context>& context);

}  // namespace stoker::codegen::cuda
