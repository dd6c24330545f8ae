#pragma once

#include <memory>
#include <vector>

#include "cpu/packed_weights.h"
#include "runtime/backend.h"

namespace stoker::runtime::cpu {

/// What all the contexts of an engine share of one validated step.
struct SharedStep {
  const plan::Step* stored;
  const plan::CpuStep* step;
  std::vector<const plan::CpuView*> views;
  /// Null unless the step's second operand is the same in every run.
  std::shared_ptr<kernels::PackedWeights> packed;
};

struct SharedPlan {
  const plan::Plan& plan;
  int threads;
  std::vector<std::vector<SharedStep>> stretches;
};

std::unique_ptr<Executor> make_executor(const SharedPlan& shared, Workspace& workspace);

}  // namespace stoker::runtime::cpu
