#include <algorithm>
#include <ranges>

#include "eval/budget.h"
#include "eval/evaluate.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

constexpr std::int64_t small_elements = 4096;
// A value may be this many times larger than the constants that it comes from.
constexpr std::int64_t max_growth = 64;

// Folds the last nodes of every run of fixed nodes that have at most `limit` elements.
GraphPtr fold(const Graph& graph, std::int64_t limit, Products products) {
  const auto is_product = [](const Node& node) { return node.is<MatMul, Conv, Attention>(); };
  const std::size_t count = graph.nodes().size();
  const Uses uses(graph);
  Edges fixed;
  for (const Node& node : graph.nodes()) {
    if (node.is_fixed && uses.is_live(&node)) fixed.emplace_back(&node);
  }
  eval::Budget budget(fixed);
  std::vector<std::int64_t> source_elements(count);
  std::vector<bool> can_fold(count);
  for (const Edge edge : fixed) {
    const Node& node = *edge;
    const std::int64_t elements = node.elements().value();
    std::int64_t& sources = source_elements[node.id];
    sources = node.is<Constant>() ? elements : 0;
    for (const Edge operand : node.operands)
      sources = std::min(sources + source_elements[operand->id], elements);
    can_fold[node.id] =
        (products != Products::none || !is_product(node)) &&
        elements <= std::min(limit, std::max(sources * max_growth, always_folded_elements)) &&
        std::ranges::all_of(node.operands, [&](Edge x) { return x->is<Constant>() || can_fold[x->id]; }) &&
        budget.try_compute(node);
  }

  std::vector<bool> is_needed(count);
  Edges roots;
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool is_root = uses.is_output(&node) || (node.is_for_host() && uses.is_live(&node));
    if (!is_needed[node.id] && !is_root) continue;
    // A broadcast or a count costs less to do than to load.
    const bool is_wanted =
        products == Products::only ? is_product(node) : !node.is<Constant, Broadcast, Iota>();
    if (can_fold[node.id] && is_wanted && budget.try_keep(node)) {
      roots.emplace_back(&node);
    } else {
      for (const Edge operand : node.operands) is_needed[operand->id] = true;
    }
  }

  const std::vector<Bytes> values = eval::evaluate(roots);
  std::vector<const Bytes*> value_of(count);
  for (std::size_t i = 0; i < roots.size(); ++i) value_of[roots[i]->id] = &values[i];
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& /*operands*/) {
    if (!value_of[old->id]) return Edge();
    const Edge value = constant(copy, {old->type, old->shape}, *value_of[old->id]);
    // A mask that hides nothing need not make a tensor any larger.
    const std::optional<double> truth = old->type == DataType::boolean ? uniform_value(value) : std::nullopt;
    return truth ? broadcast(number(copy, old->type, *truth), old->shape) : value;
  });
}

}  // namespace

GraphPtr fold_small_constants(const Graph& graph) { return fold(graph, small_elements, Products::too); }

GraphPtr fold_constants(const Graph& graph, Products products) {
  return fold(graph, shape::infinity, products);
}

}  // namespace stoker::passes
