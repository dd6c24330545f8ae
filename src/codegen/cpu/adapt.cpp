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

Dim pixels_of(const Dims& shape) { return product(std::span(shape).subspan(1, shape.size() - 2)); }

// Squeeze-and-excite gates each channel of a picture, and a pointwise layer follows. Where that has far fewer
// filters than there are pixels, gating its weights is less work. Gives the gate's side of the product.
std::optional<int> find_gate(const Node& node, const Uses& uses) {
  constexpr std::int64_t least_pixels_for_each_filter = 8;
  const auto* conv = node.as<Conv>();
  if (conv == nullptr || conv->groups != 1 || node.type != DataType::fp32 ||
      std::ranges::any_of(conv->axes, [](const Sliding& axis) { return axis != Sliding{}; }))
    return std::nullopt;
  const Edge gated = node.operands[0];
  if (!gated->is_map(Opcode::mul) || !uses.only_user(gated) || !node.operands[1]->is<Constant>() ||
      pixels_of(node.shape).bounds().min < least_pixels_for_each_filter * node.shape.back().value())
    return std::nullopt;
  Dims gate_shape(gated->rank(), 1);
  gate_shape.front() = gated->shape.front();
  gate_shape.back() = gated->shape.back();
  for (const int side : {0, 1}) {
    if (gated->operands[side]->shape == gate_shape && gated->operands[1 - side]->shape == gated->shape)
      return side;
  }
  return std::nullopt;
}

Edge multiply_by_gated_weights(const Node& node, const Edges& operands, int gate_side) {
  const Edge gate = operands[0]->operands[gate_side], x = operands[0]->operands[1 - gate_side];
  const Dim &batch = x->shape.front(), &channels = x->shape.back();
  const Edge weights =
      reshape(operands[1], {1, node.shape.back(), channels}) * reshape(gate, {batch, 1, channels});
  return reshape(matmul(reshape(x, {batch, pixels_of(x->shape), channels}), transpose(weights, {0, 2, 1})),
                 node.shape);
}

}  // namespace

GraphPtr adapt_to_kernels(const GraphPtr& source, Precision precision) {
  const Uses uses(*source);
  // Only constant weights are narrowed.
  const auto movable_gate = [&](const Node& node) {
    return precision == Precision::bf16 ? std::nullopt : find_gate(node, uses);
  };
  const auto is_awkward = [&](const Node& node) {
    return is_wide_composite(node) || multiplies_channels(node) || movable_gate(node);
  };
  if (std::ranges::none_of(source->nodes(), is_awkward)) return source;
  return rewrite(*source, [&](Graph& graph, Edge old, const Edges& operands) -> Edge {
    if (is_wide_composite(*old)) return expand(copy_node(graph, old, operands));
    if (multiplies_channels(*old)) return convolve_repeated_channels(graph, *old, operands);
    const std::optional<int> side = movable_gate(*old);
    return side ? multiply_by_gated_weights(*old, operands, *side) : nullptr;
  });
}

}  // namespace stoker::codegen::cpu
