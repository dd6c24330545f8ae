#include "ops/attention.h"

#include <array>

#include "import/torch/operators.h"
#include "ops/activation.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace stoker::torch {
namespace {

// With any axes before the heads as one batch.
Edge as_heads(Edge x, const Dims& batch) {
  x = with_rank(x, static_cast<int>(batch.size()) + 3);
  return ops::flatten(broadcast(x, ops::join(batch, ops::sizes(x, x->rank() - 3, x->rank()))), 0,
                      x->rank() - 3);
}

Edge scaled_dot_product(Call& in) {
  Edges parts{in.edge("query"), in.edge("key"), in.edge("value")};
  int rank = 0;
  Dims batch{1};
  for (const Edge part : parts) {
    rank = std::max(rank, part->rank());
    batch = broadcast_shape(in.graph(), batch, ops::sizes(part, 0, std::max(part->rank() - 3, 0)));
  }
  for (Edge& part : parts) part = as_heads(part, batch);
  support_only(in.real("dropout_p", 0) == 0, "dropout");
  Edge& q = parts[0];
  if (q->shape[1] == 1) q = ops::expand(q, {parts[1]->shape[1], 1, 1});
  // `attend` takes a scale of 0 for the usual one.
  if (in.real("scale", 1) == 0) q = q * 0;

  Edge bias = in.optional("attn_mask");
  if (bias && bias->type == DataType::boolean) bias = ops::hide_unless(bias, {}, q->type);
  if (bias && batch.size() > 1) bias = as_heads(bias, batch);
  const Edge y = ops::attend(q, parts[1], parts[2], bias, in.real("scale", 0),
                             in.flag("is_causal") ? std::optional<Dim>(0) : std::nullopt);
  return ops::squeeze(ops::unflatten(y, 0, batch), ops::axis_range(0, 4 - rank));
}

// ---- The fused layers that nn.MultiheadAttention and nn.TransformerEncoderLayer call

// Whatever is not 0 hides a key.
Edge bias_from_mask(Call& in, DataType type) {
  if (!in.has("mask")) return {};
  const Edge mask = in.as("mask", DataType::boolean);
  const bool is_padding = mask->rank() == 2 && in.integer("mask_type", 1) == 1;
  return ops::hide_unless(ops::operator~(is_padding ? ops::unsqueeze(mask, {1, 2}) : mask), {}, type);
}

/// Gives the result, and the weights of each head.
Edges multi_head(Call& in, Edges parts) {
  const Edges weights = ops::chunk(in.edge("qkv_weight"), 0, 3);
  const Edges biases = ops::chunk(in.edge("qkv_bias"), 0, 3);
  for (int i = 0; i < 3; ++i)
    parts[i] = ops::split_heads(ops::linear(parts[i], weights[i], biases[i]), in.integer("heads"));
  const Edge bias = bias_from_mask(in, parts[0]->type);
  const Edge heads = ops::attend(parts[0], parts[1], parts[2], bias, 0, std::nullopt);
  const Edge scores =
      ops::widen(matmul(parts[0], ops::transpose_matrix(parts[1]))) * ops::attention_scale(parts[0], 0);
  return {ops::linear(ops::merge_heads(heads), in.edge("proj_weight"), in.edge("proj_bias")),
          cast(ops::attention_weights(bias ? scores + ops::widen(bias) : scores), heads->type)};
}

Value multi_head_attention(Call& in) {
  const Edges results = multi_head(in, {in.edge("query"), in.edge("key"), in.edge("value")});
  if (!in.flag("need_weights", true)) return Tuple{{results[0], None{}}};
  return Tuple{{results[0], in.flag("average_attn_weights", true) ? ops::squeeze(mean(results[1], {1}), {1})
                                                                  : results[1]}};
}

Edge encoder_layer(Call& in) {
  const auto residual = [&](Edge x, Call::Name scale, Call::Name shift, const auto& layer) {
    const auto norm = [&](Edge y) {
      return ops::affine(ops::layer_norm(y, -1, in.real("eps")), in.edge(scale), in.edge(shift));
    };
    return in.flag("norm_first") ? x + layer(norm(x)) : norm(x + layer(x));
  };
  const Edge attended =
      residual(in.self(), "scale1", "shift1", [&](Edge x) { return multi_head(in, {x, x, x})[0]; });
  return residual(attended, "scale2", "shift2", [&](Edge x) {
    const Edge hidden = ops::linear(x, in.edge("weight1"), in.edge("bias1"));
    return ops::linear(in.flag("use_gelu") ? ir::map(Opcode::gelu, {hidden}) : ops::relu(hidden),
                       in.edge("weight2"), in.edge("bias2"));
  });
}

// ---- The nested tensors that nn.TransformerEncoder makes of a padded batch

struct NestedTensor final : Object {
  NestedTensor(Edge padded, Edge lengths) : padded(padded), lengths(lengths) {}
  std::string type_name() const override { return "NestedTensor"; }

  /// [batch, time, features] and [batch, 1].
  Edge padded, lengths;
};

Value nest(Edge padded, Edge lengths) { return ObjectPtr(std::make_shared<NestedTensor>(padded, lengths)); }

NestedTensor nested_self(Call& in) {
  const auto* nested = object_as<NestedTensor>(in.value("self"));
  expect(nested != nullptr, "a nested tensor is needed");
  return {in.tracer().local(nested->padded), in.tracer().local(nested->lengths)};
}

Edge is_padding(const NestedTensor& x) {
  return ops::greater_equal(iota(*x.padded->graph, ops::size(x.padded, 1)), x.lengths);
}

Value nest_by_mask(Call& in) { return nest(in.self(), ops::sum(in.as("mask", DataType::int64), {1})); }

Value any_encoder_layer(Call& in) {
  if (!in.value("self").is_special_tensor()) return encoder_layer(in);
  const NestedTensor x = nested_self(in);
  const Value padded = x.padded, mask = is_padding(x);
  Call plain = in.with("self", padded).with("mask", mask);
  return nest(encoder_layer(plain), x.lengths);
}

Edge pad_nested(Call& in) {
  const NestedTensor x = nested_self(in);
  const double fill = in.real("padding");
  const Edge padded = select(ops::unsqueeze(is_padding(x), {2}), number_like(x.padded, fill), x.padded);
  const Dim length = in.has("size") ? in.extents("size").at(1)
                                    : max(in.tracer().dim_of(reduce(Reduction::max, x.lengths, {0})), 0);
  return ops::pad_axis(padded, 1, 0, length - ops::size(padded, 1), fill);
}

constexpr auto table = std::to_array<Operator>({
    {"_native_multi_head_attention",
     "query key value embed_dim heads qkv_weight qkv_bias proj_weight proj_bias mask need_weights "
     "average_attn_weights mask_type",
     multi_head_attention},
    {"_nested_tensor_from_mask", "self mask mask_check", nest_by_mask, "For encoder layers."},
    {"_transformer_encoder_layer_fwd",
     "self embed_dim heads qkv_weight qkv_bias proj_weight proj_bias use_gelu norm_first eps scale1 shift1 "
     "scale2 shift2 weight1 bias1 weight2 bias2 mask mask_type",
     any_encoder_layer},
    {"scaled_dot_product_attention", "query key value attn_mask dropout_p is_causal * scale enable_gqa",
     scaled_dot_product},
    {"to_padded_tensor", "self:NestedTensor padding size", pad_nested},
});

}  // namespace

Table attention_operators() { return table; }

}  // namespace stoker::torch
