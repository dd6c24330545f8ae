#pragma once

#include <deque>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "ir/ops.h"

namespace stoker::ir {

struct Node;

/// A node's result. It is a pointer with a type of its own, so that arithmetic on it can build nodes.
class Edge {
 public:
  Edge(const Node* node = nullptr) : node_(node) {}

  const Node* operator->() const { return node_; }
  const Node& operator*() const { return *node_; }
  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Edge&) const = default;

 private:
  const Node* node_;
};

using Edges = std::vector<Edge>;

/// Immutable once made. A node with no result of its own has the type of a bool scalar.
struct Node {
  Graph* graph;
  /// The node's position in its graph. Operands come before their users.
  int id;
  Op op;
  Edges operands;
  DataType type;
  Dims shape;
  /// The name of the model's node that it came from, for errors and profiles.
  std::string origin;
  /// Whether it has a fixed shape and depends on constants alone.
  bool is_fixed = false;

  int rank() const { return static_cast<int>(shape.size()); }
  Dim elements() const { return shape::product(shape); }
  Dim bytes() const { return elements() * static_cast<std::int64_t>(size_of(type)); }

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(op) || ...);
  }
  /// The attributes, or null for a node of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&op);
  }
  bool is_map(Opcode opcode) const { return is<Map>() && as<Map>()->opcode == opcode; }
  bool is_for_host() const { return is<Assert, ReadDim, If, Loop>(); }
};

/// A named input or output.
struct Port {
  std::string name;
  Edge edge;
};

/// Says that only the first rows of an output, along an axis, have meaning.
struct OutputCount {
  int output, axis;
  /// The further output, an int64 scalar, that says how many.
  int counter;
};

/// Nodes in an order in which they can run. A region's graph refers to nothing outside itself but symbols.
class Graph {
 public:
  Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// An empty graph that shares this one's symbols: for a region, or a rewritten copy.
  std::shared_ptr<Graph> create_related() const;

  /// A symbol that no related graph has yet.
  Dim add_symbol(std::string name, shape::Bounds bounds = {}, std::int64_t optimum = 1);
  Edge add_input(std::string name, TensorType type);
  void add_output(std::string name, Edge edge);

  /// Verifies a node and adds it. The result may be an existing node, or a simpler one, with equal values.
  /// builder.h has a function for each kind, which works out `type`.
  Edge add(Op op, Edges operands, TensorType type);

  const std::deque<Node>& nodes() const { return nodes_; }
  const std::vector<Port>& inputs() const { return inputs_; }
  const std::vector<Port>& outputs() const { return outputs_; }

  /// Given to the nodes that are added from now on.
  std::string origin;
  std::map<std::string, std::string> metadata;

 private:
  std::deque<Node> nodes_;
  std::vector<Port> inputs_, outputs_;
  std::unordered_multimap<std::uint64_t, const Node*> nodes_by_hash_;
  std::shared_ptr<int> symbol_count_;
};

using GraphPtr = std::shared_ptr<const Graph>;

}  // namespace stoker::ir
