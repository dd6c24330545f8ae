#pragma once

#include <functional>
#include <vector>

#include "ir/graph.h"

namespace stoker::ir {

/// Who uses each node, counting only nodes that an output or one of the host's nodes depends on.
class Uses {
 public:
  explicit Uses(const Graph& graph);

  bool is_live(Edge node) const { return is_live_[node->id]; }
  bool is_output(Edge node) const { return is_output_[node->id]; }
  /// Each user once, in the graph's order.
  const Edges& users(Edge node) const { return users_[node->id]; }
  /// Null for an output, and for a node with several users or none.
  Edge only_user(Edge node) const {
    return users(node).size() == 1 && !is_output(node) ? users(node).front() : nullptr;
  }

 private:
  std::vector<bool> is_live_, is_output_;
  std::vector<Edges> users_;
};

/// Gives what stands for the node `old` in `graph`, where its operands have become `operands`. Null means
/// a plain copy.
using Rule = std::function<Edge(Graph& graph, Edge old, const Edges& operands)>;

/// Copies the live nodes of a graph through `rule`, which sees all but the inputs. Regions are shared.
GraphPtr rewrite(const Graph& source, const Rule& rule);

/// A node like `old`, on other operands of the same shapes.
Edge copy_node(Graph& graph, Edge old, const Edges& operands);

using Pass = std::function<GraphPtr(const Graph&)>;

/// Applies a pass to every region, innermost first, and then to the graph itself.
GraphPtr apply_everywhere(const Graph& graph, const Pass& pass);

/// Copies `callee` into `graph` with `arguments` for its inputs, and gives its outputs. The symbols in the
/// inputs' shapes take the arguments' dimensions, and all others are renewed, so `callee` is a whole model.
Edges inline_graph(Graph& graph, const Graph& callee, const Edges& arguments);

/// Copies a region that sets no symbols into a related graph, with `value` for `symbol`, and gives its
/// outputs.
Edges inline_region(Graph& graph, const Graph& region, const Edges& arguments, const Dim& symbol,
                    const Dim& value);

}  // namespace stoker::ir
