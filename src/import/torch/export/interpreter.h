#pragma once

#include "import/torch/export/schema.h"
#include "import/torch/tracer.h"

namespace stoker::torch {

/// Fails with a list of every node that is not supported, in the graph and those within it.
void check_support(const schema::Graph& graph);

/// Traces a graph's nodes, and gives its outputs.
Values interpret(Tracer& tracer, const schema::Graph& graph, const Values& inputs);

}  // namespace stoker::torch
