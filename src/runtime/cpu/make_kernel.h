#pragma once

#include <span>

#include "cpu/kernel.h"
#include "cpu/packed_weights.h"
#include "plan/plan_generated.h"
#include "runtime/cpu/decode.h"

namespace stoker::runtime::cpu {

/// What a step's kernel depends on beside the step itself.
struct Circumstances {
  /// Those of `views_of` the step.
  std::span<const kernels::Layout> layouts;
  /// Of each view that has a lookup.
  std::span<const SizedView::Axis> entries;
  /// The step's `values`, worked out.
  std::span<const kernels::Index> values;
  kernels::Threads threads;
  /// Both are null unless the second operand is the same in every run.
  std::byte* constant_weights;
  kernels::PackedWeights* packed;
};

/// For a validated step. Fails with `invalid_plan` if the layouts do not suit it. A step with nothing to do
/// gets a kernel with no function.
kernels::Kernel make_kernel(const plan::CpuStep& step, const Circumstances& circumstances);

}  // namespace stoker::runtime::cpu
