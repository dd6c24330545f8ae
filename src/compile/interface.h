#pragma once

#include <stoker/build_options.h>

#include <string>
#include <vector>

#include "ir/graph.h"

namespace stoker::compile {

/// How a graph is seen from outside: the names of all its inputs, and those of its outputs that are wanted.
struct Interface {
  struct Output {
    std::string name;
    /// Among the graph's outputs.
    std::size_t index;
  };

  /// The graph's own.
  explicit Interface(const ir::Graph& graph);

  std::vector<std::string> inputs;
  std::vector<Output> outputs;
};

/// A copy of `graph` with this interface, with inputs of `options.shapes`, and with casts to
/// `options.io_types`.
ir::GraphPtr with_interface(const ir::Graph& graph, const Interface& interface, const BuildOptions& options);

}  // namespace stoker::compile
