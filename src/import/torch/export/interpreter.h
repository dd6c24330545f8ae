#pragma once

#include "import/torch/export/schema.h"
#include "import/torch/tracer.h"

namespace stoker::torch {

/// Drops the ATen nodes whose results nothing uses. Export keeps them, such as the draw for a dropout that is
/// off.
void drop_unused_nodes(schema::Graph& graph);
/// Fails with a list of every node that is not supported, in the graph and those within it.
void check_support(const schema::Graph& graph);

/// Traces a graph's nodes, and gives its outputs.
Values interpret(Tracer& tracer, const schema::Graph& graph, const Values& inputs);

}  // namespace stoker::torch
