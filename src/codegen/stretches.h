#pragma once

#include <span>
#include <vector>

#include "codegen/actions.h"
#include "codegen/target.h"

namespace stoker::codegen {

/// A value that is to be left in a buffer.
struct Demand {
  ir::Edge value;
  BufferId buffer;
  DataType type = value->type;
};

/// The actions that meet the demands, for a graph whose inputs are in these buffers. It cuts the graph into
/// stretches at the host's nodes, and the target makes each one's steps.
Actions cut_into_stretches(const ir::Graph& graph, std::span<const BufferId> inputs,
                           std::vector<Demand> demands, Target& target, PlanBuilder& plan);

}  // namespace stoker::codegen
