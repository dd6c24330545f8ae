#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "codegen/plan_builder.h"

namespace stoker::codegen {

struct Temporary {
  std::int64_t typical_bytes;
  plan::Storage storage = plan::Storage::scratch;
};

using Temporaries = std::unordered_map<BufferId, Temporary>;

/// Groups temporaries so that those of a group have one kind of storage, are never alive together, and so can
/// share memory. Sets each step's predecessors, counting the order that this sharing needs.
std::vector<std::vector<BufferId>> schedule(std::span<Step> steps, const Temporaries& temporaries);

}  // namespace stoker::codegen
