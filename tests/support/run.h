#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <vector>

#include "ir/graph.h"

namespace stoker::test {

/// Compiles a graph as `build` does a network. `options.device` must be set.
Engine build_graph(const ir::Graph& graph, const BuildOptions& options);

/// Runs on copies of `inputs`, and gives the outputs on the host. A write around a buffer, or to an input,
/// fails the test.
std::vector<Tensor> run(const Engine& engine, const std::vector<Tensor>& inputs);

inline std::vector<Tensor> run(const ir::Graph& graph, const std::vector<Tensor>& inputs,
                               const BuildOptions& options) {
  return run(build_graph(graph, options), inputs);
}

}  // namespace stoker::test
