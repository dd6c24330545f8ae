#pragma once

#include <cstddef>
#include <span>

#include "plan/plan_generated.h"

namespace stoker::plan {

inline constexpr std::size_t max_tensor_map_rank = 5;

/// Verifies a description and gives its root. Every index and range in it is then safe to follow, but for
/// those within a CpuStep, which the CPU's backend checks. `description` must be aligned to 8 bytes.
const Plan& validate(std::span<const std::byte> description, std::size_t code_bytes);

}  // namespace stoker::plan
