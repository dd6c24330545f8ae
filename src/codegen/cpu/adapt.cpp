#include "codegen/cpu/adapt.h"

#include <algorithm>
#include <numeric>

#include "base/integer.h"
#include "ir/builder.h"
#include "ir/composite.h"
#include "ir/rewrite.h"

namespace stoker::codegen::cpu {
namespace {

using namespace ir;

// The composites' kernels work in fp32.
bool is_wide_composite(const Node& node) {
  const auto is_wide = [](Edge edge) { return edge->type == DataType::fp64; };
  return node.is<Softmax, Normalize, Attention>() &&
         (is_wide(&node) || std::ranges::any_of(node.operands, is_wide));
}

// A right factor that varies is packed in every run, which costs more than its product with a few rows. A
// left factor is read in place.
bool is_faster_transposed(const Node& node) {
  constexpr std::int64_t few_rows = 8, many_columns = 64;
  if (!node.is<MatMul>() || node.operands[1]->is_fixed) return false;
  const Dims& right = node.operands[1]->shape;
  const std::int64_t columns = right.back().hint();
  const std::int64_t matrices = shape::product(std::span(right).first(right.size() - 2)).hint();
  return columns >= many_columns && ceil_div(node.elements().hint() / columns, few_rows) <= matrices;
}

Edge swap_last_axes(Edge x) {
  Axes order(x->rank());
  std::ranges::iota(order, 0);
  std::swap(order.end()[-2], order.back());
  return transpose(x, order);
}

Edge multiply_transposed(Graph& graph, const Node& node, const Edges& factors) {
  Dims right = factors[1]->shape;
  right.insert(right.begin(), node.rank() - right.size(), 1);
  Dims shape = node.shape;
  std::swap(shape.end()[-2], shape.back());
  return swap_last_axes(graph.add(MatMul{},
                                  {swap_last_axes(reshape(factors[1], right)), swap_last_axes(factors[0])},
                                  {node.type, shape}));
}

// Groups that each turn one channel into a few would fill only those few lanes of a vector.
bool multiplies_channels(const Node& node) {
  constexpr std::int64_t most_filters = 7;
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups == 1 || node.operands[1]->shape.back() != 1) return false;
  const Dims& filters = node.operands[1]->shape;
  return filters[0].is_constant() && filters[0].value() > conv->groups &&
         filters[0].value() <= most_filters * conv->groups;
}

Edge convolve_repeated_channels(Graph& graph, const Node& node, const Edges& operands) {
  Conv conv = *node.as<Conv>();
  const std::int64_t repeats = node.shape.back().value() / conv.groups;
  conv.groups *= repeats;
  Dims shape = operands[0]->shape;
  shape.emplace_back(1);
  const Edge apart = reshape(operands[0], shape);
  shape.back() = repeats;
  const Edge repeated = broadcast(apart, shape);
  shape.pop_back();
  shape.back() = conv.groups;
  return graph.add(conv, {reshape(repeated, shape), operands[1]}, {node.type, node.shape});
}

Edge adapt(Graph& graph, Edge old, const Edges& operands) {
  if (is_wide_composite(*old)) return expand(copy_node(graph, old, operands));
  if (is_faster_transposed(*old)) return multiply_transposed(graph, *old, operands);
  return multiplies_channels(*old) ? convolve_repeated_channels(graph, *old, operands) : nullptr;
}

}  // namespace

GraphPtr adapt_to_kernels(const GraphPtr& graph) {
  const auto needs_it = [](const Node& node) {
    return is_wide_composite(node) || is_faster_transposed(node) || multiplies_channels(node);
  };
  return std::ranges::any_of(graph->nodes(), needs_it) ? rewrite(*graph, adapt) : graph;
}

}  // namespace stoker::codegen::cpu
