#pragma once

#include <stoker/build_options.h>

#include "ir/graph.h"
#include "plan/image.h"

namespace stoker::compile {

/// Whether the graph or one of its regions has a node of this origin.
bool has_node(const ir::Graph& graph, const std::string& name);

/// Optimises a graph and lowers it. `options.device` must be set, and the graph must have its final inputs
/// and outputs: `options.shapes` and `options.io_types` are not read here.
plan::Image compile(const ir::Graph& graph, const BuildOptions& options);

}  // namespace stoker::compile
