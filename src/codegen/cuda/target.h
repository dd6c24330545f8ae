#pragma once

#include <stoker/build_options.h>

#include <memory>

#include "codegen/target.h"

namespace stoker::codegen {

/// Builds for `options.gpu` where that is given, and otherwise for the GPU `options.device`.
/// Records the architecture in `plan`.
std::unique_ptr<Target> make_cuda_target(const BuildOptions& options, PlanBuilder& plan);

}  // namespace stoker::codegen
