#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "codegen/plan_builder.h"

namespace stoker::codegen {

/// Groups temporaries, given with their typical sizes, so that those of a group are never alive together
/// and can share memory. Sets each step's predecessors, counting the order that this sharing needs.
std::vector<std::vector<BufferId>> schedule(std::span<Step> steps,
                                            const std::unordered_map<BufferId, std::int64_t>& temporaries);

}  // namespace stoker::codegen
