#pragma once

#include "codegen/plan_builder.h"
#include "codegen/target.h"
#include "ir/graph.h"

namespace stoker::codegen {

/// Writes a whole model into `plan`: its bindings, the host's actions, and the target's steps between them.
/// The graph's last outputs are the counters of `counts`, and are no bindings.
void lower(const ir::Graph& graph, Target& target, PlanBuilder& plan,
           std::span<const ir::OutputCount> counts = {});

}  // namespace stoker::codegen
