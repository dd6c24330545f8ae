#pragma once

#include <span>
#include <unordered_map>

#include "codegen/plan_builder.h"

namespace stoker::codegen::cpu {

/// The buffers that a stretch has added to the plan, each with the most bytes that it can have.
struct OwnBuffers {
  std::unordered_map<BufferId, std::int64_t> temporaries, weights;
};

/// Sets `chained` on the steps that gain from sharing a cache with the one before, and keeps the buffers of
/// each chain apart. Only temporaries may pass along a chain.
void mark_chains(std::span<Step> steps, const OwnBuffers& buffers, const plan::PlanT& plan);

}  // namespace stoker::codegen::cpu
