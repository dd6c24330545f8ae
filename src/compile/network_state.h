#pragma once

#include <stoker/network.h>

#include <memory>
#include <set>

#include "compile/interface.h"
#include "ir/graph.h"

namespace stoker::compile {

class Model;

/// What a `Network` holds. A graph only grows, so names and the choice of outputs are kept beside it.
class NetworkState {
 public:
  explicit NetworkState(std::shared_ptr<ir::Graph> graph)
      : graph(std::move(graph)), interface(*this->graph) {}

  /// For reading its weights, which may lie in a file that has since been overwritten.
  static NetworkState& of(const Network& network);
  static ir::Edge edge_of(const Network::Node& node);
  /// A handle on another node of the graph that `sibling` is in.
  static Network::Node node_beside(const Network::Node& sibling, ir::Edge edge);

  /// A node of another network is an error.
  ir::Edge edge(const Network::Node& node) const;
  Network::Node node(ir::Edge edge) const { return Network::Node({graph, &*edge}); }

  std::shared_ptr<ir::Graph> graph;
  Interface interface;
  /// The files that its weights lie in.
  std::set<std::shared_ptr<const Model>> sources;
};

}  // namespace stoker::compile
