#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>

#include "ir/graph.h"

namespace stoker::compile {

/// Checks the options, and chooses the device where none is given.
BuildOptions settle(BuildOptions options);

/// Compiles a graph whose inputs have their final shapes: `options.shapes` is not read.
Engine build_graph(const ir::Graph& graph, const BuildOptions& options);

}  // namespace stoker::compile
