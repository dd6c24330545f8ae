#include "ops/control.h"

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "eval/evaluate.h"
#include "ir/rewrite.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

constexpr std::int64_t most_unrolled = 8;

// ---- Values cross a region's edge as tensors: a sequence as its data and shapes.

Edges pack(const Values& values) {
  Edges edges;
  for (const Value& value : values) {
    if (const auto* tensor = std::get_if<Edge>(&value)) edges.push_back(*tensor);
    if (const auto* list = std::get_if<Sequence>(&value))
      edges.insert(edges.end(), {list->data(), list->shapes()});
  }
  return edges;
}

// What `pack` loses of a value.
struct Form {
  std::size_t kind;
  Sequence::Outline outline;
  bool operator==(const Form&) const = default;
};

std::vector<Form> forms_of(const Values& values) {
  std::vector<Form> forms;
  for (const Value& value : values) {
    const auto* list = std::get_if<Sequence>(&value);
    forms.push_back({value.index(), list != nullptr ? list->outline() : Sequence::Outline{}});
  }
  return forms;
}

// Edges beyond those of `forms` become tensors.
Values unpack(const std::vector<Form>& forms, const Edges& edges) {
  Values values;
  auto next = edges.begin();
  for (const Form& form : forms) {
    if (form.kind == 0) values.emplace_back();
    if (form.kind == 1) values.emplace_back(*next);
    if (form.kind == 2) values.emplace_back(Sequence(next[0], next[1], form.outline));
    next += static_cast<int>(form.kind);
  }
  values.insert(values.end(), next, edges.end());
  return values;
}

// Forms that cover both, if the values agree in kind, type and rank.
std::optional<std::vector<Form>> common_forms(const Values& a, const Values& b) {
  std::vector<Form> forms = forms_of(a);
  const std::vector<Form> others = forms_of(b);
  const auto agree = [](Edge x, Edge y) { return x->type == y->type && x->rank() == y->rank(); };
  if (!std::ranges::equal(forms, others, {}, &Form::kind, &Form::kind)) return std::nullopt;
  if (!std::ranges::equal(pack(a), pack(b), agree)) return std::nullopt;
  for (std::size_t i = 0; i < forms.size(); ++i)
    forms[i].outline = Sequence::merge(forms[i].outline, others[i].outline);
  return forms;
}

void add_outputs(Graph& graph, const Edges& edges) {
  for (const Edge edge : edges) graph.add_output({}, edge);
}

// Builds a branch, or gives the reason why the model is invalid where it is taken.
std::variant<Values, std::string> attempt(const Branch& build, Region& region) {
  try {
    return build(region);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_model) throw;
    return error.what();
  }
}

Values build_inline(Graph& graph, const Branch& build) {
  Region region = Region::inline_in(graph);
  return build(region);
}

// The carried dimensions that differ between iterations, by tensor and axis.
using Varying = std::set<std::pair<std::size_t, int>>;

Edges add_carried_inputs(Graph& body, const Edges& initial, const Varying& varying, Dims& fresh) {
  Edges inputs;
  for (const Edge start : initial) {
    Dims shape = start->shape;
    for (int axis = 0; axis < start->rank(); ++axis) {
      if (!varying.contains({inputs.size(), axis})) continue;
      shape[axis] =
          fresh.emplace_back(body.add_symbol("carried", {}, std::max<std::int64_t>(shape[axis].hint(), 1)));
    }
    inputs.push_back(body.add_input({}, {start->type, shape}));
  }
  return inputs;
}

// Whether any dimension was new to `varying`.
bool note_changes(const Edges& before, const Edges& after, Varying& varying) {
  const std::size_t known = varying.size();
  for (std::size_t i = 0; i < before.size(); ++i) {
    for (int axis = 0; axis < before[i]->rank(); ++axis) {
      if (size(before[i], axis) != size(after[i], axis)) varying.emplace(i, axis);
    }
  }
  return varying.size() > known;
}

// A row's shape must be the same in each iteration, so it is given that of the first. Null if only the body
// can tell what that is.
Edge with_first_shape(Edge row, const Dim& count, const Edges& carried, const Edges& initial) {
  std::unordered_map<int, Dim> at_first{{count.symbol()->id, 0}};
  for (std::size_t i = 0; i < carried.size(); ++i) {
    for (int axis = 0; axis < carried[i]->rank(); ++axis) {
      if (const auto* symbol = size(carried[i], axis).symbol())
        at_first.emplace(symbol->id, size(initial[i], axis));
    }
  }
  Dims shape = row->shape;
  for (Dim& dim : shape) {
    dim = substitute(dim, [&](const shape::Symbol& symbol) {
      return at_first.contains(symbol.id) ? std::optional(at_first.at(symbol.id)) : std::nullopt;
    });
    if (any_symbol(dim, [&](const shape::Symbol& symbol) { return symbol.id > count.symbol()->id; }))
      return {};
  }
  return require_shape(row, shape, "a scanned output changes its shape");
}

// A loop that appends its rows to sequences, as it must where their shape depends on data.
Values loop_collecting(Edge limit, Edge condition, Values initial, const Edges& rows, const Body& body) {
  const auto carried = std::ssize(initial);
  for (const Edge row : rows) initial.emplace_back(Sequence(*limit->graph, row->type));
  Values results = loop(*limit->graph, limit, condition, initial,
                        [&](Region& region, const Dim& index, const Values& state) {
                          Iteration next = body(region, index, {state.begin(), state.begin() + carried});
                          for (const Edge row : std::exchange(next.rows, {})) {
                            const auto& list = std::get<Sequence>(state.at(next.carried.size()));
                            next.carried.emplace_back(list.insert(list.length(), row));
                          }
                          return next;
                        });
  for (Value& list : std::span(results).subspan(carried)) list = std::get<Sequence>(list).stack(0);
  return results;
}

bool is_true(Edge condition) { return !condition || uniform_value(condition) == 1; }

}  // namespace

Region Region::nested_in(Graph& outer) {
  std::shared_ptr<Graph> own = outer.create_related();
  own->origin = outer.origin;
  return {outer, std::move(own)};
}

Region Region::inline_in(Graph& outer) { return {outer, nullptr}; }

Edge Region::capture(Edge outer) {
  if (!own_ || !outer) return outer;
  if (const auto found = captured_.find(outer->id); found != captured_.end()) return found->second;
  if (outer->is<ir::DimValue>() || eval::is_computable(outer)) return copy_constant(outer);
  arguments_.push_back(outer);
  return captured_[outer->id] = own_->add_input({}, {outer->type, outer->shape});
}

Value Region::capture(const Value& outer) {
  if (const auto* tensor = std::get_if<Edge>(&outer)) return capture(*tensor);
  const auto* list = std::get_if<Sequence>(&outer);
  if (list == nullptr) return {};
  if (list->is_packed()) return Sequence(capture(list->data()), capture(list->shapes()), list->outline());
  Edges items = list->items();
  for (Edge& item : items) item = capture(item);
  return Sequence(graph(), list->type(), std::move(items));
}

// Weights stay constants inside the region, where passes can fold and pack them.
Edge Region::copy_constant(Edge outer) {
  for (Edges pending{outer}; !pending.empty();) {
    const Edge node = pending.back();
    Edges operands;
    for (const Edge operand : node->operands) {
      const auto found = captured_.find(operand->id);
      (found == captured_.end() ? pending : operands)
          .push_back(found == captured_.end() ? operand : found->second);
    }
    if (operands.size() < node->operands.size()) continue;
    captured_[node->id] = copy_node(*own_, node, operands);
    pending.pop_back();
  }
  return captured_[outer->id];
}

std::optional<Values> branch(Edge condition, const Branch& if_true, const Branch& if_false) {
  Graph& graph = *condition->graph;
  const std::optional<Dims> known = known_sizes(condition);
  if (known && known->front().is_constant())
    return build_inline(graph, known->front() != 0 ? if_true : if_false);

  Region first = Region::nested_in(graph);
  const auto when_true = attempt(if_true, first);
  Region second = Region::nested_in(graph);
  for (const Edge argument : first.arguments()) second.capture(argument);
  const auto when_false = attempt(if_false, second);
  for (const Edge argument : second.arguments()) first.capture(argument);

  if (const auto* reason = std::get_if<std::string>(&when_false)) {
    known ? require(graph, known->front(), *reason) : require(condition, *reason);
    return build_inline(graph, if_true);
  }
  if (const auto* reason = std::get_if<std::string>(&when_true)) {
    known ? require(graph, 1 - known->front(), *reason)
          : require(ir::map(Opcode::bit_not, {condition}), *reason);
    return build_inline(graph, if_false);
  }

  const auto forms = common_forms(std::get<Values>(when_true), std::get<Values>(when_false));
  if (!forms) return std::nullopt;
  add_outputs(first.graph(), pack(std::get<Values>(when_true)));
  add_outputs(second.graph(), pack(std::get<Values>(when_false)));
  return unpack(*forms, if_else(condition, first.arguments(), first.own_graph(), second.own_graph()));
}

Values loop(Graph& graph, Edge limit, Edge condition, const Values& initial, const Body& body) {
  if (!limit) limit = dim_value(graph, shape::infinity);
  const std::optional<Dims> known_limit = known_sizes(limit);
  const Dim most = known_limit ? max(known_limit->front(), 0) : shape::infinity;
  const Edges start = pack(initial);
  std::vector<Form> forms = forms_of(initial);

  // The body is built on the first iteration's shapes, and again until it changes none that it relied on.
  for (Varying varying;;) {
    Region region = Region::nested_in(graph);
    Graph& inner = region.graph();
    ir::Loop node{.body = region.own_graph(), .carried = static_cast<int>(start.size())};
    node.count = graph.add_symbol("iterations", {0, std::max<std::int64_t>(most.bounds().max, 1)});
    const Edges inputs = add_carried_inputs(inner, start, varying, node.fresh);
    const Values carried = unpack(forms, inputs);
    const Iteration next = body(region, node.count, carried);

    const auto wider = common_forms(carried, next.carried);
    if (!wider) fail(ErrorCode::unsupported, "a value that the loop carries changes its kind, type or rank");
    if (note_changes(inputs, pack(next.carried), varying) || *wider != forms) {
      forms = *wider;
      continue;
    }

    Edges rows = next.rows;
    for (Edge& row : rows) row = with_first_shape(row, node.count, inputs, start);
    if (std::ranges::contains(rows, Edge()))
      return loop_collecting(limit, condition, initial, next.rows, body);

    inner.add_output({}, next.condition ? next.condition : number(inner, DataType::boolean, 1));
    add_outputs(inner, pack(next.carried));
    add_outputs(inner, rows);
    Edges operands{limit, condition ? condition : number(graph, DataType::boolean, 1)};
    operands.append_range(start);
    operands.append_range(region.arguments());
    Edges results = ir::loop(node, operands);
    if (known_limit && is_true(condition) && is_true(next.condition)) {
      for (Edge& stacked : std::span(results).subspan(start.size()))
        stacked = slice_axis(stacked, 0, 0, most);
    }
    return unpack(forms, results);
  }
}

Edges repeat(Graph& graph, const Dim& count, const Edges& initial, const Step& step) {
  const auto advance = [&](Region& region, const Dim& index, const Values& carried) {
    const Edges results = step(region, index, pack(carried));
    expect(results.size() >= initial.size(), "the body has too few outputs");
    const auto rows = results.begin() + std::ssize(initial);
    return Iteration{.carried = {results.begin(), rows}, .rows = {rows, results.end()}};
  };
  Values state(initial.begin(), initial.end());
  if (!count.is_constant() || count.value() < 1 || count.value() > most_unrolled) {
    return pack(loop(graph, dim_value(graph, count), {}, state, advance));
  }

  Region region = Region::inline_in(graph);
  std::vector<Edges> rows;
  for (std::int64_t index = 0; index < count.value(); ++index) {
    Iteration next = advance(region, index, state);
    state = std::move(next.carried);
    rows.resize(next.rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i].push_back(next.rows[i]);
  }
  for (const Edges& parts : rows) state.emplace_back(stack(parts, 0));
  return pack(state);
}

}  // namespace stoker::ops
