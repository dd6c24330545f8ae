#pragma once

#include <string>
#include <unordered_map>

#include "import/onnx/proto.h"
#include "ops/control.h"

namespace stoker::onnx {

using ops::Value;
using ops::Values;

/// The names in one graph, subgraph or call of a function, and the walk over its nodes.
class Scope {
 public:
  /// For the model's own graph.
  Scope(const proto::Model& model, ir::Graph& graph);
  /// For a subgraph, which sees the names around it.
  Scope(Scope& outer, ops::Region& region);

  void define(std::string_view name, Value value);
  /// Imports what the `wanted` names need of `source`. Names that are defined already stand as they are.
  Values run(const proto::Graph& source, const proto::Names& wanted);
  /// Binds the inputs, in order, and gives the outputs.
  Values call(const proto::Graph& source, const Values& arguments);

  ir::Graph& graph() const { return graph_; }
  const proto::Model& model() const { return model_; }
  /// A node's attribute, or null. References are followed to the function's caller.
  const proto::Attribute* attribute(const proto::Node& node, std::string_view name) const;
  /// The model's small inputs that would make `edges` known if they were. Empty if that is not enough.
  std::vector<std::string> inputs_behind(ir::Edges edges) const;
  /// A number that differs between calls of a function and iterations of a loop.
  Dim instance() const { return instance_; }
  void set_iteration(const Dim& index);

 private:
  /// For a function's body, which sees no other names.
  Scope(Scope& caller, const proto::Node& call, const proto::Function& function);

  const Value& find(std::string_view name);
  void import_node(const proto::Node& node);
  Values apply(const proto::Node& node, Values inputs);
  Scope& root() { return parent_ != nullptr ? parent_->root() : *this; }

  const proto::Model& model_;
  ir::Graph& graph_;
  const proto::Opsets& opsets_;
  Scope* parent_ = nullptr;
  ops::Region* region_ = nullptr;
  const proto::Node* call_ = nullptr;
  int depth_ = 0;
  Dim instance_;
  /// Counted in the root, to stop functions or loops that multiply without end.
  std::int64_t imported_nodes_ = 0;

  std::unordered_map<std::string_view, Value> values_;
  std::unordered_map<std::string_view, const proto::Tensor*> initializers_;
};

}  // namespace stoker::onnx
