#include "codegen/cpu/adapt.h"

#include <algorithm>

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

// Groups that each turn one channel into a few would fill only those few lanes of a vector. With a stride,
// repeating the input would cost more than that.
bool multiplies_channels(const Node& node) {
  constexpr std::int64_t most_filters = 4;
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups == 1 || node.operands[1]->shape.back() != 1) return false;
  const Dim& filters = node.shape.back();
  return filters.is_constant() && filters.value() > conv->groups &&
         filters.value() <= most_filters * conv->groups &&
         std::ranges::all_of(conv->axes, [](const Sliding& axis) { return axis.stride == 1; });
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

bool is_awkward(const Node& node) { return is_wide_composite(node) || multiplies_channels(node); }

}  // namespace

GraphPtr adapt_to_kernels(const GraphPtr& source) {
  if (std::ranges::none_of(source->nodes(), is_awkward)) return source;
  return rewrite(*source, [](Graph& graph, Edge old, const Edges& operands) -> Edge {
    if (!is_awkward(*old)) return nullptr;
    return old->is<Conv>() ? convolve_repeated_channels(graph, *old, operands)
                           : expand(copy_node(graph, old, operands));
  });
}

}  // namespace stoker::codegen::cpu
