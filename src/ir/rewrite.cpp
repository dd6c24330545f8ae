#include "ir/rewrite.h"

#include <ranges>

#include "base/error.h"
#include "base/overloaded.h"
#include "ir/builder.h"
#include "ir/print.h"

namespace stoker::ir {
namespace {

// Copies the live nodes of `source` into `graph`, and gives the outputs.
Edges copy_body(const Graph& source, Graph& graph, const Edges& arguments, const Rule& rule) {
  const Uses uses(source);
  const std::string outer_origin = graph.origin;
  Edges copies(source.nodes().size());
  for (const Node& node : source.nodes()) {
    if (const auto* input = node.as<Input>()) {
      copies[node.id] = arguments[input->index];
    } else if (uses.is_live(&node)) {
      Edges operands;
      for (const Edge operand : node.operands) operands.push_back(copies[operand->id]);
      graph.origin = node.origin;
      const Edge replacement = rule(graph, &node, operands);
      copies[node.id] = replacement ? replacement : copy_node(graph, &node, operands);
    }
  }
  graph.origin = outer_origin;
  Edges outputs;
  for (const Port& output : source.outputs()) outputs.push_back(copies[output.edge->id]);
  return outputs;
}

// Fills the empty `graph` with a copy of `source` whose inputs have the shapes that `shape_for` gives.
template <class ShapeFor>
void copy_whole(const Graph& source, Graph& graph, ShapeFor shape_for, const Rule& rule) {
  graph.metadata = source.metadata;
  Edges inputs;
  for (const auto& [name, edge] : source.inputs()) {
    inputs.push_back(graph.add_input(name, {edge->type, shape_for(edge->shape)}));
  }
  const Edges outputs = copy_body(source, graph, inputs, rule);
  for (std::size_t i = 0; i < outputs.size(); ++i) graph.add_output(source.outputs()[i].name, outputs[i]);
}

/// Moves nodes to another graph, and their symbols with them.
class Importer {
 public:
  /// What becomes of the symbols that are not bound.
  enum class Others : std::uint8_t { renewed, kept };

  Importer(Graph& home, Others others) : home_(home), others_(others) {}

  void bind(const Dims& parameters, const Dims& values) {
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (const shape::Symbol* symbol = parameters[i].symbol()) symbols_.try_emplace(symbol->id, values[i]);
    }
  }

  Dim translate(const Dim& dim) {
    return substitute(dim, [&](const shape::Symbol& symbol) {
      const auto [entry, is_new] = symbols_.try_emplace(symbol.id);
      if (is_new) {
        entry->second = others_ == Others::kept
                            ? Dim(symbol)
                            : home_.add_symbol(symbol.name, symbol.bounds, symbol.optimum);
      }
      return entry->second;
    });
  }

  Dims translate(Dims dims) {
    for (Dim& dim : dims) dim = translate(dim);
    return dims;
  }

  Rule rule() {
    return [this](Graph& graph, Edge old, const Edges& operands) { return import(graph, *old, operands); };
  }

 private:
  GraphPtr translate(const GraphPtr& region) {
    const auto copy = home_.create_related();
    copy_whole(*region, *copy, [&](const Dims& shape) { return translate(shape); }, rule());
    return copy;
  }

  Edge import(Graph& graph, const Node& old, const Edges& operands) {
    if (const auto* value = old.as<DimValue>()) {
      return dim_values(graph, {old.type, old.shape}, translate(value->elements));
    }
    // A check on shapes that can no longer hold is better reported now, unless its branch may never run.
    if (old.is<Assert>() && others_ == Others::renewed && &graph == &home_ &&
        uniform_value(operands[0]) == 0) {
      fail(ErrorCode::invalid_argument, "{}", old.as<Assert>()->message);
    }
    Op op = old.op;
    std::visit(Overloaded{
                   [&](Slice& slice) { slice.starts = translate(slice.starts); },
                   [&](Pad& pad) { pad.before = translate(pad.before); },
                   [&](ReadDim& read) { read.symbols = translate(read.symbols); },
                   [&](If& choice) {
                     choice = {translate(choice.then_branch), translate(choice.else_branch), choice.results,
                               translate(choice.fresh)};
                     for (TensorType& result : choice.results) result.shape = translate(result.shape);
                   },
                   [&](Loop& loop) {
                     loop = {translate(loop.body), loop.carried, translate(loop.count),
                             translate(loop.fresh)};
                   },
                   [](auto&) {},
               },
               op);
    return graph.add(std::move(op), operands, {old.type, translate(old.shape)});
  }

  Graph& home_;
  Others others_;
  std::unordered_map<int, Dim> symbols_;
};

}  // namespace

Uses::Uses(const Graph& graph)
    : is_live_(graph.nodes().size()), is_output_(graph.nodes().size()), users_(graph.nodes().size()) {
  for (const Port& output : graph.outputs()) is_live_[output.edge->id] = is_output_[output.edge->id] = true;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool always_holds = node.is<Assert>() && uniform_value(node.operands[0]) == 1;
    if (node.is_for_host() && !always_holds) is_live_[node.id] = true;
    if (!is_live_[node.id]) continue;
    for (const Edge operand : node.operands) {
      is_live_[operand->id] = true;
      Edges& users = users_[operand->id];
      if (users.empty() || users.back() != &node) users.emplace_back(&node);
    }
  }
  for (Edges& users : users_) std::ranges::reverse(users);
}

GraphPtr rewrite(const Graph& source, const Rule& rule) {
  const auto graph = source.create_related();
  copy_whole(source, *graph, std::identity(), rule);
  return graph;
}

Edge copy_node(Graph& graph, Edge old, const Edges& operands) {
  return graph.add(old->op, operands, {old->type, old->shape});
}

GraphPtr apply_everywhere(const Graph& graph, const Pass& pass) {
  if (std::ranges::none_of(graph.nodes(), &Node::is<If, Loop>)) return pass(graph);
  return pass(*rewrite(graph, [&](Graph& copy, Edge old, const Edges& operands) {
    Op op = old->op;
    if (auto* choice = std::get_if<If>(&op)) {
      choice->then_branch = apply_everywhere(*choice->then_branch, pass);
      choice->else_branch = apply_everywhere(*choice->else_branch, pass);
    }
    if (auto* loop = std::get_if<Loop>(&op)) loop->body = apply_everywhere(*loop->body, pass);
    return copy.add(std::move(op), operands, {old->type, old->shape});
  }));
}

Edges inline_graph(Graph& graph, const Graph& callee, const Edges& arguments) {
  if (arguments.size() != callee.inputs().size()) {
    fail(ErrorCode::invalid_argument, "the graph takes {} inputs, not {}", callee.inputs().size(),
         arguments.size());
  }
  Importer importer(graph, Importer::Others::renewed);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, input] = callee.inputs()[i];
    if (arguments[i]->type != input->type || arguments[i]->rank() != input->rank()) {
      fail(ErrorCode::invalid_argument, "input \"{}\" is {}, not {}", name, describe_type(*input),
           describe_type(*arguments[i]));
    }
    importer.bind(input->shape, arguments[i]->shape);
  }
  Edges fitted;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const auto& [name, input] = callee.inputs()[i];
    fitted.push_back(
        require_shape(arguments[i], importer.translate(input->shape), fmt::format("input \"{}\"", name)));
  }
  return copy_body(callee, graph, fitted, importer.rule());
}

Edges inline_region(Graph& graph, const Graph& region, const Edges& arguments, const Dim& symbol,
                    const Dim& value) {
  Importer importer(graph, Importer::Others::kept);
  importer.bind({symbol}, {value});
  return copy_body(region, graph, arguments, importer.rule());
}

}  // namespace stoker::ir
