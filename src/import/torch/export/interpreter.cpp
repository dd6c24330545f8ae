#include "import/torch/export/interpreter.h"

#include <algorithm>
#include <span>
#include <unordered_map>
#include <unordered_set>

#include "import/torch/aten.h"

namespace stoker::torch {
namespace {

using schema::Argument;
using schema::Node;
using Kind = Argument::Kind;

class Interpreter {
 public:
  Interpreter(Tracer& tracer, bool autocasts) : tracer_(tracer), autocasts_(autocasts) {}

  Values run(const schema::Graph& graph, const Values& inputs);

  // The operators that take graphs. Each gives the graphs' outputs.
  Values choose(const Node& node);
  Values loop(const Node& node);
  Values with_autocast(const Node& node);
  Values with_grad_mode(const Node& node) { return run_wrapped(node, 1, autocasts_); }

 private:
  Value value_of(const Argument& argument) const;
  Values list_at(const Node& node, std::size_t index) const;
  void assign(const Argument& target, const Value& value);
  void assign_all(const std::vector<Argument>& targets, const Value& value);
  void execute(const Node& node);
  Arguments arguments_of(const Node& node) const;
  Values run_wrapped(const Node& node, std::size_t index, bool autocasts);
  ops::Values run_inside(ops::Region& region, const schema::Graph& graph, const Values& inputs);

  Tracer& tracer_;
  bool autocasts_;
  std::unordered_map<std::string_view, Value> values_;
};

using Control = Values (Interpreter::*)(const Node&);

Control find_control(std::string_view target) {
  if (target == "higher_order::cond") return &Interpreter::choose;
  if (target == "higher_order::while_loop") return &Interpreter::loop;
  if (target == "higher_order::wrap_with_autocast") return &Interpreter::with_autocast;
  if (target == "higher_order::wrap_with_set_grad_enabled") return &Interpreter::with_grad_mode;
  return nullptr;
}

std::string describe(const Node& node) {
  return fmt::format("node \"{}\"{}{}{}", node.name, node.source.empty() ? "" : " (", node.source,
                     node.source.empty() ? "" : ")");
}

const Argument& argument_at(const Node& node, std::size_t index) {
  expect(index < node.positional.size(), "{} has too few arguments", node.target);
  return node.positional[index];
}

const schema::Graph& graph_at(const Node& node, std::size_t index) {
  expect(argument_at(node, index).kind == Kind::graph, "argument {} of {} must be a graph", index,
         node.target);
  return *node.positional[index].graph;
}

Values as_tensors(const ops::Values& edges) {
  Values values;
  for (const ops::Value& edge : edges) values.emplace_back(std::get<Edge>(edge));
  return values;
}

Values Interpreter::run(const schema::Graph& graph, const Values& inputs) {
  assign_all(graph.inputs, Tuple{inputs});
  for (const Node& node : graph.nodes) {
    tracer_.graph().origin = node.name;
    with_context([&] { return describe(node); }, [&] { execute(node); });
  }
  tracer_.graph().origin.clear();
  Values outputs;
  for (const Argument& output : graph.outputs) outputs.push_back(value_of(output));
  return outputs;
}

Value Interpreter::value_of(const Argument& argument) const {
  if (argument.kind == Kind::constant) return argument.constant;
  if (argument.kind == Kind::list) {
    Values items;
    for (const Argument& item : argument.items) items.push_back(value_of(item));
    return List(std::move(items));
  }
  const auto found = values_.find(argument.name);
  expect(found != values_.end(), "\"{}\" is not defined", argument.name);
  return found->second;
}

Values Interpreter::list_at(const Node& node, std::size_t index) const {
  const Value list = value_of(argument_at(node, index));
  expect(list.items() != nullptr, "argument {} of {} must be a list", index, node.target);
  return *list.items();
}

void Interpreter::assign(const Argument& target, const Value& value) {
  if (target.kind == Kind::list) return assign_all(target.items, value);
  // Numbers leave a region as tensors, and a power of ints is a float in TorchScript's arithmetic.
  const bool needs_int = target.kind == Kind::integer && !value.is<Dim>();
  const bool needs_number = (target.kind == Kind::real || target.kind == Kind::boolean) && !value.is_number();
  values_[target.name] = needs_int || needs_number
                             ? call_operator(tracer_, needs_int ? "aten::Int" : "aten::item", {{value}})
                             : value;
}

void Interpreter::assign_all(const std::vector<Argument>& targets, const Value& value) {
  const Values* items = value.items();
  expect(items != nullptr && items->size() == targets.size(), "{} values are needed, not {}", targets.size(),
         items != nullptr ? items->size() : 1);
  for (std::size_t i = 0; i < targets.size(); ++i) assign(targets[i], (*items)[i]);
}

Arguments Interpreter::arguments_of(const Node& node) const {
  Arguments arguments;
  for (const Argument& argument : node.positional) arguments.positional.push_back(value_of(argument));
  for (const auto& [name, argument] : node.keywords)
    arguments.keywords.emplace_back(name, value_of(argument));
  if (!autocasts_ || !node.type || !is_float(*node.type) || node.target.ends_with('_')) return arguments;
  // The file does not say which operators cast, but it does say what type each came to.
  for (Value& value : arguments.positional) {
    const auto* tensor = value.as<Tensor>();
    if (tensor != nullptr && is_float(tensor->type()) && tensor->type() != *node.type)
      value = cast(tracer_.read(*tensor), *node.type);
  }
  return arguments;
}

void Interpreter::execute(const Node& node) {
  const std::vector<Argument>& outputs = node.outputs;
  if (const Control control = find_control(node.target)) {
    const bool is_one_list = outputs.size() == 1 && outputs[0].kind == Kind::list;
    const Values results = (this->*control)(node);
    if (!results.empty()) assign_all(is_one_list ? outputs[0].items : outputs, Tuple{results});
    return;
  }
  const Value result = call_operator(tracer_, node.target, arguments_of(node));
  if (outputs.size() == 1) assign(outputs[0], result);
  if (outputs.size() > 1) assign_all(outputs, result);
}

// ---- Operators that take graphs

Values Interpreter::run_wrapped(const Node& node, std::size_t index, bool autocasts) {
  const schema::Graph& graph = graph_at(node, index);
  Values inputs;
  for (const Argument& argument : std::span(node.positional).subspan(index + 1))
    inputs.push_back(value_of(argument));
  return Interpreter(tracer_, autocasts).run(graph, inputs);
}

Values Interpreter::with_autocast(const Node& node) {
  return run_wrapped(node, 4, tracer_.known_integer(value_of(argument_at(node, 2)), "enabled") != 0);
}

ops::Values Interpreter::run_inside(ops::Region& region, const schema::Graph& graph, const Values& inputs) {
  const Tracer::Inside inside(tracer_, region);
  ops::Values edges;
  for (const Value& output : Interpreter(tracer_, autocasts_).run(graph, inputs))
    edges.emplace_back(tracer_.edge_of(output));
  if (inside.has_written()) fail(ErrorCode::unsupported, "a branch or a loop's body writes to its operand");
  return edges;
}

Values Interpreter::choose(const Node& node) {
  const Edge condition =
      reshape(cast(tracer_.edge_of(value_of(argument_at(node, 0))), DataType::boolean), {});
  const auto branch = [&](std::size_t index) {
    return [&, index](ops::Region& region) {
      return run_inside(region, graph_at(node, index), list_at(node, 3));
    };
  };
  const std::optional<ops::Values> results = ops::branch(condition, branch(1), branch(2));
  expect(results.has_value(), "the branches' results differ in type or rank");
  return as_tensors(*results);
}

Values Interpreter::loop(const Node& node) {
  const Values initial = list_at(node, 2), shared = list_at(node, 3);
  const auto run_on = [&](ops::Region& region, std::size_t index, const ops::Values& carried) {
    Values inputs = as_tensors(carried);
    inputs.append_range(shared);
    return run_inside(region, graph_at(node, index), inputs);
  };
  const auto goes_on = [&](Graph& graph, const ops::Values& carried) {
    ops::Region here = ops::Region::inline_in(graph);
    const ops::Values answer = run_on(here, 0, carried);
    expect(answer.size() == 1, "the loop's condition must be one value");
    return reshape(cast(std::get<Edge>(answer[0]), DataType::boolean), {});
  };
  ops::Values start;
  for (const Value& value : initial) start.emplace_back(tracer_.edge_of(value));
  Graph& graph = tracer_.graph();
  return as_tensors(ops::loop(graph, {}, goes_on(graph, start), start,
                              [&](ops::Region& region, const Dim& /*index*/, const ops::Values& carried) {
                                const ops::Values next = run_on(region, 1, carried);
                                const Tracer::Inside inside(tracer_, region);
                                return ops::Iteration{goes_on(region.graph(), next), next};
                              }));
}

void collect_unsupported(const schema::Graph& graph, std::map<std::string, std::vector<const Node*>>& found) {
  for (const Node& node : graph.nodes) {
    if (find_control(node.target) == nullptr && !is_supported(node.target))
      found[node.target].push_back(&node);
    for (const Argument& argument : node.positional) {
      if (argument.graph) collect_unsupported(*argument.graph, found);
    }
  }
}

using Names = std::unordered_set<std::string>;

void note_uses(const Argument& argument, Names& used) {
  if (!argument.name.empty()) used.insert(argument.name);
  for (const Argument& item : argument.items) note_uses(item, used);
  if (argument.graph) drop_unused_nodes(*argument.graph);
}

bool is_used(const Argument& output, const Names& used) {
  return used.contains(output.name) ||
         std::ranges::any_of(output.items, [&](const Argument& item) { return is_used(item, used); });
}

bool has_effects(const Node& node) {
  const bool has_out = std::ranges::contains(node.keywords, "out", &std::pair<std::string, Argument>::first);
  const bool gives_nothing = node.outputs.empty() || node.outputs.front().kind == Kind::constant;
  const bool normalizes = node.target.contains("_norm");  // It may update statistics.
  return !node.target.starts_with("aten::") || node.target.ends_with('_') || has_out || gives_nothing ||
         normalizes;
}

}  // namespace

void drop_unused_nodes(schema::Graph& graph) {
  Names used;
  for (const Argument& output : graph.outputs) note_uses(output, used);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_wanted = [&](const Argument& output) { return is_used(output, used); };
    if (!has_effects(*node) && std::ranges::none_of(node->outputs, is_wanted)) continue;
    for (const Argument& argument : node->positional) note_uses(argument, used);
    for (const auto& keyword : node->keywords) note_uses(keyword.second, used);
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

void check_support(const schema::Graph& graph) {
  std::map<std::string, std::vector<const Node*>> found;
  collect_unsupported(graph, found);
  std::string list;
  for (const auto& [target, nodes] : found) {
    list += fmt::format("\n  {}: {}", target, describe(*nodes.front()));
    if (nodes.size() > 1) list += fmt::format(" and {} more", nodes.size() - 1);
  }
  if (!found.empty()) fail(ErrorCode::unsupported, "these operators are not supported:{}", list);
}

Values interpret(Tracer& tracer, const schema::Graph& graph, const Values& inputs) {
  return Interpreter(tracer, false).run(graph, inputs);
}

}  // namespace stoker::torch
