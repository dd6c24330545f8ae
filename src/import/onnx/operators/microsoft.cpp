// The fused operators that ONNX Runtime's optimisers write into a model.

#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/operators/activations.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/reduction.h"

namespace stoker::onnx {
namespace {

using ops::operator&;

void refuse_if(bool is_used, std::string_view feature) {
  if (is_used) fail(ErrorCode::unsupported, "{} is not supported", feature);
}

template <Opcode Code>
Edge biased_gelu(Call& in) {
  return ir::map(Code, {plus(in.input(0), in.optional_input(1))});
}

Edge quick_gelu(Call& in) { return ops::swish(in.input(0), in.real("alpha", 1.702F)); }

// ---- Norms

template <bool Centers>
Edges skip_layer_norm(Call& in) {
  refuse_if(in.wants(1) || in.wants(2), "the output of statistics");
  const Edge total = plus(in.input(0), in.optional_input(Centers ? 4 : 3)) + in.input(1);
  const Edge normalized = ops::layer_norm(total, -1, in.real("epsilon", 1e-12F), Centers);
  return {ops::affine(normalized, in.input(2), Centers ? in.optional_input(3) : Edge()), {}, {}, total};
}

Edges embed_layer_norm(Call& in) {
  const Edge ids = in.input(0);
  const Edge positions = in.optional_input(8) ? in.input(8) : ops::positions(ids, 1);
  Edge total = ops::take(in.input(2), ids, 0) + ops::take(in.input(3), positions, 0);
  if (in.optional_input(1)) total = total + ops::take(in.input(4), in.input(1), 0);
  const Edge mask = in.optional_input(7);
  const Edge lengths =
      mask ? ops::flatten(ops::sum(mask, {1})) : ops::zeros(in.graph(), DataType::int32, {ops::size(ids, 0)});
  return {ops::affine(ops::layer_norm(total, -1, in.real("epsilon", 1e-12F)), in.input(5), in.input(6)),
          lengths, total};
}

// ---- Attention

// `mask` holds each sample's number of keys, perhaps followed by each one's first key, or else a flag for
// each key.
Edge visible_keys(Edge mask, const Dim& batch, const Dim& keys) {
  refuse_if(mask->rank() > 3, "a mask of rank 4");
  if (mask->rank() > 1)
    return ops::unsqueeze(ops::greater(mask, 0), mask->rank() == 2 ? Axes{1, 2} : Axes{1});
  const Edge key = cast(ops::along(iota(*mask->graph, keys), 3, 4), mask->type);
  if (ops::size(mask, 0) != 2 * batch) return ops::less(key, reshape(mask, {batch, 1, 1, 1}));
  const Edge ends = reshape(mask, {2, batch, 1, 1, 1});
  return ops::less(key, ops::row(ends, 0)) & ops::greater_equal(key, ops::row(ends, 1));
}

// `heads` is the queries, keys and values, with any past.
Edge attend(Call& in, const Edges& heads, Edge mask, Edge bias) {
  const Edge q = heads[0];
  const Dim keys = ops::size(heads[1], 2);
  const double hidden = in.real("mask_filter_value", -10000);
  if (mask)
    bias = plus(ops::hide_unless(visible_keys(mask, ops::size(q, 0), keys), {}, q->type, hidden), bias);
  const auto past = in.flag("unidirectional") ? std::optional(keys - ops::size(q, 2)) : std::nullopt;
  return ops::merge_heads(ops::attend(q, heads[1], heads[2], bias, in.real("scale", 0), past));
}

Edges self_attention(Call& in) {
  refuse_if(in.flag("do_rotary"), "do_rotary");
  refuse_if(in.flag("past_present_share_buffer"), "past_present_share_buffer");
  const Edge projected = plus(matmul(in.input(0), in.input(1)), in.optional_input(2));
  const Integers widths = in.integers("qkv_hidden_sizes", 3, ops::size(projected, -1).value() / 3);
  Edges heads = ops::split(projected, -1, {widths.begin(), widths.end()});
  for (Edge& part : heads) part = ops::split_heads(part, in.integer("num_heads"));
  if (const Edge past = in.optional_input(4)) {
    for (const int i : {0, 1}) heads[1 + i] = concat(Edges{ops::index_axis(past, 0, i), heads[1 + i]}, 2);
  }
  return {attend(in, heads, in.optional_input(3), in.optional_input(5)),
          in.wants(1) ? ops::stack({heads[1], heads[2]}, 0) : Edge()};
}

// The queries, keys and values. An input of rank 5 packs several of them, as [batch, length, heads, parts,
// width].
Edges unpack_projections(Call& in) {
  Edges parts;
  for (int index = 0; parts.size() < 3; ++index) {
    const Edge x = in.input(index);
    if (x->rank() != 5) parts.push_back(x);
    for (int i = 0; x->rank() == 5 && parts.size() < 3; ++i)
      parts.push_back(ops::flatten(ops::index_axis(x, 3, i), 2, 4));
  }
  return parts;
}

Edges multi_head_attention(Call& in) {
  refuse_if(in.optional_input(8) || in.optional_input(9), "a shared cache buffer");
  Edges heads = unpack_projections(in);
  const Edge biases = in.optional_input(3);
  for (int i = 0; i < 3; ++i) {
    // Keys and values of rank 4 come from a cache, and have their bias already.
    if (heads[i]->rank() == 4) continue;
    const Dim width = ops::size(heads[i], -1);
    const Dim start = i < 2 || !biases ? width * i : ops::size(biases, 0) - width;
    heads[i] =
        ops::split_heads(biases ? heads[i] + ops::slice_range(biases, 0, start, start + width) : heads[i],
                         in.integer("num_heads"));
    if (i > 0 && in.optional_input(5 + i)) heads[i] = concat(Edges{in.input(5 + i), heads[i]}, 2);
  }
  return {attend(in, heads, in.optional_input(4), in.optional_input(5)), heads[1], heads[2]};
}

// ---- Decoders

// [batch, length]: the positions from each sample's `start` on.
Edge positions_from(Edge start, const Dim& length) {
  return ops::unsqueeze(ops::flatten(cast(start, DataType::int64)), {1}) + iota(*start->graph, length);
}

Edge rotate(Edge heads, Edge positions, Edge cosines, Edge sines, bool is_interleaved) {
  const auto angles = [&](Edge cache) { return ops::unsqueeze(ops::take(cache, positions, 0), {1}); };
  return ops::rotate_pairs(heads, angles(cosines), angles(sines), is_interleaved);
}

Edge rotary_embedding(Call& in) {
  refuse_if(in.flag("is_packed_batching"), "is_packed_batching");
  Edge x = in.input(0);
  const bool is_packed = x->rank() != 4;
  if (is_packed) {
    const Dim count =
        in.flag("num_heads") ? in.integer("num_heads") : ops::size(x, 2) / (2 * ops::size(in.input(2), 1));
    x = ops::split_heads(x, count.value());
  }
  const Edge positions =
      in.input(1)->rank() == 2 ? in.input(1) : positions_from(in.input(1), ops::size(x, 2));
  const Edge y = rotate(x, positions, in.input(2), in.input(3), in.flag("interleaved"));
  return is_packed ? ops::merge_heads(y) : y;
}

Edges grouped_heads(Call& in) {
  const std::int64_t heads = in.integer("num_heads");
  const std::int64_t groups = in.integer("kv_num_heads");
  if (in.optional_input(1)) {
    return {ops::split_heads(in.input(0), heads), ops::split_heads(in.input(1), groups),
            ops::split_heads(in.input(2), groups)};
  }
  const Dim all = Dim(heads) + 2 * Dim(groups);
  return ops::split(ops::split_heads(in.input(0), all.value()), 1, {heads, groups, groups});
}

// Each sample's new keys follow its own past. The cache either has room for them, or grows.
Edges grouped_attention(Call& in) {
  for (const std::string_view name : {"smooth_softmax", "qk_output", "sliding_window_cache"})
    refuse_if(in.integer(name, 0) > 0, name);
  refuse_if(in.real("softcap", 0) != 0, "softcap");
  refuse_if(!in.flag("causal", true), "attention that is not causal");
  for (int index = 11; index < std::ssize(in.values()); ++index)
    refuse_if(static_cast<bool>(in.optional_input(index)), "a sink, a norm or a quantized cache");

  Edges heads = grouped_heads(in);
  const Dim queries = ops::size(heads[0], 2);
  const Edge last = in.input(5);
  const Edge places = positions_from(ops::maximum(last + 1 - ops::dim_like(last, queries), 0), queries);
  for (int i = 0; i < 2 && in.flag("do_rotary"); ++i) {
    heads[i] = rotate(heads[i], in.optional_input(9) ? in.input(9) : places, in.input(7), in.input(8),
                      in.flag("rotary_interleaved"));
  }
  const Edge rows = ops::unsqueeze(places, {1, 3});
  for (int i = 1; i < 3 && in.optional_input(3); ++i) {
    const Edge past = in.input(2 + i);
    const Dim room = max(ops::size(past, 2), ops::size_from(in.input(6), {}));
    heads[i] = scatter(pad_axis_to(past, 2, room), rows, heads[i], 2);
  }

  const Dim keys = ops::size(heads[1], 2);
  const Edge age = rows - iota(in.graph(), keys);
  Edge is_visible = ops::greater_equal(age, 0);
  if (const std::int64_t window = in.integer("local_window_size", -1); window > 0)
    is_visible = is_visible & ops::less(age, static_cast<double>(window));
  const Edge bias = in.optional_input(10) ? pad_axis_to(in.input(10), 3, keys) : Edge();
  const Edge y = ops::attend(heads[0], heads[1], heads[2], ops::hide_unless(is_visible, bias, heads[0]->type),
                             in.real("scale", 0), {});
  return {ops::merge_heads(y), heads[1], heads[2]};
}

// ---- Products

Edge fused_product(Call& in) {
  const auto factor = [&](int index, std::string_view swaps_batch, std::string_view swaps_matrix) {
    const Edge x = in.flag(swaps_batch) ? move_axis(in.input(index), 0, -2) : in.input(index);
    return in.flag(swaps_matrix) && x->rank() > 1 ? ops::transpose_matrix(x) : x;
  };
  return ops::matrix_product(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")) *
         in.real("alpha", 1);
}

// Input 3 is added before the activation.
Edge fused_convolution(Call& in) {
  const Edge y = plus(apply_as(in, {"", "Conv"}, {in.input(0), in.input(1), in.optional_input(2)}).front(),
                      in.optional_input(3));
  const std::string_view name = in.text("activation", "");
  const std::vector<double> parameters = in.reals("activation_params");
  const auto parameter = [&](std::size_t index) {
    expect(index < parameters.size(), "activation_params is too short for {}", name);
    return parameters[index];
  };
  if (name.empty()) return y;
  if (name == "Clip") return ops::clamp(y, parameter(0), parameter(1));
  if (name == "HardSwish") return ops::hard_swish(y);
  const NamedActivation& named = find_activation(name);
  return named.apply(y, named.alpha ? parameter(0) : 0, named.beta ? parameter(1) : 0);
}

Edge fused_gemm(Call& in) {
  const Edge y = apply_as(in, {"", "Gemm"}, {in.input(0), in.input(1), in.optional_input(2)}).front();
  const std::string_view name = in.text("activation");
  if (name == "Selu") return ops::elu(y, in.real("activation_alpha")) * in.real("activation_gamma");
  const NamedActivation& named = find_activation(name);
  return named.apply(y, in.real("activation_alpha", named.alpha.value_or(0)),
                     in.real("activation_beta", named.beta.value_or(0)));
}

constexpr auto table = std::to_array<Operator>({
    {"Attention", 1, self_attention, "No `do_rotary`, shared cache buffer or mask of rank 4."},
    {"BiasGelu", 1, biased_gelu<Opcode::gelu>},
    {"EmbedLayerNormalization", 1, embed_layer_norm},
    {"FastGelu", 1, biased_gelu<Opcode::gelu_tanh>},
    {"FusedConv", 1, fused_convolution},
    {"FusedGemm", 1, fused_gemm},
    {"FusedMatMul", 1, fused_product},
    {"Gelu", 1, biased_gelu<Opcode::gelu>},
    {"GroupQueryAttention", 1, grouped_attention,
     "No `softcap`, sinks, norms, `qk_output`, or quantized or sliding cache."},
    {"MultiHeadAttention", 1, multi_head_attention, "No shared cache buffer or `qk` output."},
    {"QuickGelu", 1, quick_gelu},
    {"RotaryEmbedding", 1, rotary_embedding, "No `is_packed_batching`."},
    {"SkipLayerNormalization", 1, skip_layer_norm<true>, "No outputs of statistics."},
    {"SkipSimplifiedLayerNormalization", 1, skip_layer_norm<false>, "No outputs of statistics."},
});

}  // namespace

Table microsoft_operators() { return table; }

}  // namespace stoker::onnx
