#include "import/torch/script/regions.h"

#include <algorithm>
#include <ranges>

#include "import/torch/script/crossing.h"
#include "ops/known.h"

namespace stoker::torch::script {
namespace {

/// While it lives the tracer is in a region. Afterwards no value shows what happened there.
class Visit {
 public:
  Visit(Machine& machine, ops::Region& region, const Snapshot& outside)
      : inside_(machine.tracer, region), outside_(outside) {}
  ~Visit() { outside_.restore(); }
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;

 private:
  Tracer::Inside inside_;
  const Snapshot& outside_;
};

class Branch {
 public:
  Branch(Machine& machine, const Snapshot& outside)
      : machine_(machine), outside_(outside), region_(ops::Region::nested_in(machine.tracer.graph())) {}

  /// Gives the error that the run would have here, if there always is one.
  std::optional<std::string> evaluate(const Action& action) {
    const Visit visit(machine_, region_, outside_);
    try {
      action();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::run_failed && error.code() != ErrorCode::invalid_model) throw;
      return error.what();
    }
    state = outside_.present();
    return std::nullopt;
  }

  Edges results(const Crossing& crossing) {
    const Visit visit(machine_, region_, outside_);
    outside_.assign(state);
    return crossing.take_apart(state);
  }

  /// Both branches take the same arguments, in the same order.
  void catch_up_with(const Branch& other) {
    for (const Edge argument : other.region_.arguments()) region_.capture(argument);
  }

  bool has_effects() const {
    return !region_.graph().outputs().empty() ||
           std::ranges::any_of(region_.graph().nodes(), &ir::Node::is_for_host);
  }
  const ops::Region& region() const { return region_; }

  Values state;

 private:
  Machine& machine_;
  const Snapshot& outside_;
  ops::Region region_;
};

bool go_on_with(bool side, Machine& machine, const Value& condition, const std::string& failure) {
  const std::optional<Dim> size = machine.from_inputs(condition);
  // The call in hand fails, and its error can have the true numbers.
  if (size && machine.may_ask() && (size->hint() != 0) != side) return machine.decide(condition);
  const Edge edge = machine.tracer.edge_of(condition);
  if (const std::optional<Dims> known = ops::known_sizes(edge)) {
    require(*edge->graph, side ? known->front() : 1 - known->front(), failure);
  } else {
    require(side ? edge : ir::map(ir::Opcode::bit_not, {edge}), failure);
  }
  return side;
}

// A choice between two sizes needs no If. If sizes make it, the result is a size too, which no run waits for.
Edge choose_size(Edge condition, Edge a, Edge b, const Crossing& crossing) {
  const auto size_of = [&](Edge x) -> std::optional<Dim> {
    const std::optional<Dims> known = x->rank() == 0 ? known_dims(x) : std::nullopt;
    return known && crossing.is_visible_outside(known->front()) ? std::optional(known->front())
                                                                : std::nullopt;
  };
  const std::optional<Dim> first = size_of(a), second = size_of(b), choice = size_of(condition);
  if (!first || !second) return {};
  const auto scalar = [&](const Dim& size) { return dim_values(*condition->graph, {a->type, {}}, {size}); };
  return choice ? scalar(select(*choice, *first, *second))
                : select(condition, scalar(*first), scalar(*second));
}

Edges join_branches(Edge condition, Branch& first, Branch& second, const Crossing& crossing) {
  first.catch_up_with(second);
  const Edges if_true = first.results(crossing);
  second.catch_up_with(first);
  const Edges if_false = second.results(crossing);
  first.catch_up_with(second);

  Edges results;
  for (std::size_t i = 0; i < if_true.size(); ++i) {
    if (results.emplace_back(choose_size(condition, if_true[i], if_false[i], crossing))) continue;
    first.region().graph().add_output({}, if_true[i]);
    second.region().graph().add_output({}, if_false[i]);
  }
  if (!first.has_effects() && !second.has_effects()) return results;
  const Edges outputs =
      if_else(condition, first.region().arguments(), first.region().own_graph(), second.region().own_graph());
  auto next = outputs.begin();
  for (Edge& result : results) result = result ? result : *next++;
  return results;
}

Edges edges_of(const ops::Values& values) {
  Edges edges;
  for (const ops::Value& value : values) edges.push_back(std::get<Edge>(value));
  return edges;
}

ops::Values values_of(const Edges& edges) { return {edges.begin(), edges.end()}; }

Edge condition_edge(Machine& machine, const Value& condition) {
  expect(condition.type_name() == "bool", "a condition must be a bool, not {}", condition.type_name());
  return machine.tracer.edge_of(condition);
}

/// Thrown where an iteration changes more than the loop was made to carry.
struct CarriesTooLittle {};

}  // namespace

std::optional<bool> emit_branch(Machine& machine, const Site& site, const Value& condition,
                                const Action& if_true, const Action& if_false) {
  const Edge choice = condition_edge(machine, condition);
  const Snapshot outside(machine, site.roots);
  Crossing crossing(machine, outside, site.statement);
  Branch first(machine, outside);
  if (const auto failure = first.evaluate(if_true)) return go_on_with(false, machine, condition, *failure);
  Branch second(machine, outside);
  second.catch_up_with(first);
  if (const auto failure = second.evaluate(if_false)) return go_on_with(true, machine, condition, *failure);
  crossing.widen(first.state);
  crossing.widen(second.state);
  outside.assign(crossing.assemble(join_branches(choice, first, second, crossing)));
  return std::nullopt;
}

void emit_loop(Machine& machine, const Site& site, const Dim& limit, const std::function<Value()>& condition,
               const std::function<void(const Dim& index)>& body) {
  const Edge starts = condition_edge(machine, condition());
  const Snapshot outside(machine, site.roots);
  Crossing crossing(machine, outside, site.statement);
  crossing.widen(outside.original());
  const auto iterate = [&](ops::Region& region, const Dim& index, const ops::Values& carried) {
    const Visit visit(machine, region, outside);
    outside.assign(crossing.assemble(edges_of(carried)));
    body(index);
    const Edge goes_on = condition_edge(machine, condition());
    const Values state = outside.present();
    if (crossing.widen(state)) throw CarriesTooLittle();
    if (limit == shape::infinity && uniform_value(goes_on) == 1)
      fail(ErrorCode::unsupported, "the loop never ends");
    return ops::Iteration{goes_on, values_of(crossing.take_apart(state))};
  };
  while (true) {
    try {
      Graph& graph = machine.tracer.graph();
      const ops::Values initial = values_of(crossing.take_apart(outside.original()));
      return outside.assign(
          crossing.assemble(edges_of(ops::loop(graph, dim_value(graph, limit), starts, initial, iterate))));
    } catch (const CarriesTooLittle&) {
      continue;
    }
  }
}

}  // namespace stoker::torch::script
