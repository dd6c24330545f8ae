#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <variant>

#include "ops/sequence.h"

namespace stoker::ops {

/// Nothing, a tensor or a sequence.
using Value = std::variant<std::monostate, Edge, Sequence>;
using Values = std::vector<Value>;

/// Where a branch or a loop's body is built. Whatever it uses from outside must go through `capture`.
class Region {
 public:
  /// A graph of its own, for an If or a Loop.
  static Region nested_in(Graph& outer);
  /// The outer graph itself, for a branch that is known to be taken or an unrolled iteration.
  static Region inline_in(Graph& outer);

  Graph& graph() const { return own_ ? *own_ : *outer_; }
  /// Null for an inline region.
  const std::shared_ptr<Graph>& own_graph() const { return own_; }

  /// What stands here for an edge of the outer graph: a new input, or a copy if it is a constant. Null
  /// stays null.
  Edge capture(Edge outer);
  Value capture(const Value& outer);
  /// What the graph's last inputs stand for.
  const Edges& arguments() const { return arguments_; }

 private:
  Region(Graph& outer, std::shared_ptr<Graph> own) : outer_(&outer), own_(std::move(own)) {}
  Edge copy_constant(Edge outer);

  Graph* outer_;
  std::shared_ptr<Graph> own_;
  Edges arguments_;
  std::unordered_map<int, Edge> captured_;
};

/// It may be called more than once, each time with a new region.
using Branch = std::function<Values(Region&)>;

/// Chooses between branches by a bool scalar. Gives nothing if their results differ in kind, type or rank.
///
/// A branch that cannot be built for these shapes becomes a check that it is not taken.
std::optional<Values> branch(Edge condition, const Branch& if_true, const Branch& if_false);

struct Iteration {
  /// A bool scalar: whether to go on. Null means yes.
  Edge condition;
  Values carried;
  Edges rows;
};

/// It may be called more than once, each time with a new region.
using Body = std::function<Iteration(Region&, const Dim& index, const Values& carried)>;

/// Iterates while `condition` holds, up to the int64 scalar `limit`. Either may be null. Gives the last
/// carried values, then each of the rows stacked along a new first axis. Carried dimensions may change.
Values loop(Graph& graph, Edge limit, Edge condition, const Values& initial, const Body& body);

/// Gives the next state, and then any rows.
using Step = std::function<Edges(Region&, const Dim& index, const Edges& state)>;

/// A `loop` on tensors that runs `count` times. A short one is unrolled.
Edges repeat(Graph& graph, const Dim& count, const Edges& initial, const Step& step);

}  // namespace stoker::ops
