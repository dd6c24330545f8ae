#pragma once

#include "codegen/plan_builder.h"
#include "codegen/target.h"
#include "ir/graph.h"

namespace stoker::codegen {

/// Writes a whole model into `plan`: its bindings, the host's actions, and the target's steps between them.
void lower(const ir::Graph& graph, Target& target, PlanBuilder& plan);

}  // namespace stoker::codegen
