#pragma once

#include <stoker/plan_info.h>

#include <cstdint>
#include <span>

#include "plan/shape_program.h"

namespace stoker::plan {

/// The facts of a validated plan.
PlanInfo describe(const Plan& plan, const ShapeProgram& program);

/// Whether any step calls cuBLASLt.
bool needs_blas(const Plan& plan);

/// The size of a dense tensor, or `unbounded` where that overflows.
std::int64_t dense_bytes(DataType type, std::span<const std::int64_t> shape);

/// `bytes` rounded up to `buffer_alignment`, short of `unbounded`.
std::int64_t aligned_bytes(std::int64_t bytes);

/// What the scratch holds in reserve for a binding, after the plan's own part, in case the caller's buffer
/// has to be staged. Only asynchronous GPU plans need it: the others can allocate when the time comes.
std::int64_t staging_bytes(const PlanInfo& info, const stoker::Binding& binding);

}  // namespace stoker::plan
