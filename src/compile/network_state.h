#pragma once

#include <stoker/network.h>

#include <memory>

#include "compile/interface.h"
#include "ir/graph.h"

namespace stoker::compile {

/// What a `Network` holds. A graph only grows, so names and the choice of outputs are kept beside it.
class NetworkState {
 public:
  explicit NetworkState(std::shared_ptr<ir::Graph> graph)
      : graph(std::move(graph)), interface(*this->graph) {}

  static NetworkState& of(const Network& network) { return network.state(); }
  static ir::Edge edge_of(const Network::Node& node);
  /// A handle on another node of the graph that `sibling` is in.
  static Network::Node node_beside(const Network::Node& sibling, ir::Edge edge);

  /// A node of another network is an error.
  ir::Edge edge(const Network::Node& node) const;
  Network::Node node(ir::Edge edge) const { return Network::Node({graph, &*edge}); }

  std::shared_ptr<ir::Graph> graph;
  Interface interface;
};

}  // namespace stoker::compile
