#pragma once

#include <vector>

#include "cpu/layout.h"
#include "plan/plan_generated.h"
#include "runtime/backend.h"
#include "scalar/program.h"

namespace stoker::runtime::cpu {

/// A step's views: its operands, its program's arguments, and its result if it has one.
std::vector<const plan::CpuView*> views_of(const plan::CpuStep& step);

/// For a step that has a program.
scalar::Program program_of(const plan::CpuStep& step);

/// Fails with `invalid_plan` unless all the step's indices and enums are in range.
void validate(const plan::Plan& plan, const plan::CpuStep& step);

/// A view's layout in this frame. Fails with `invalid_plan` if it reaches outside its buffer.
kernels::Layout layout_of(const plan::Plan& plan, const plan::CpuView& view, const Frame& frame);

}  // namespace stoker::runtime::cpu
