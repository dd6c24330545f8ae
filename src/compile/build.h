#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>

#include "ir/graph.h"
#include "runtime/weights.h"

namespace stoker::compile {

/// Checks the options, and chooses the device where none is given.
BuildOptions settle(BuildOptions options);

/// Compiles a graph whose inputs have their final shapes: `options.shapes` is not read. An engine that is
/// built with a store shares its weights, and must not be saved.
Engine build_graph(const ir::Graph& graph, const BuildOptions& options,
                   runtime::WeightStore* store = nullptr);

}  // namespace stoker::compile
