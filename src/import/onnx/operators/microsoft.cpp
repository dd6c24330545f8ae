// The fused operators that ONNX Runtime's optimisers write into a model.

#include <array>

#include "import/onnx/operators.h"
#include "ops/activation.h"
#include "ops/attention.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/quantization.h"
#include "ops/reduction.h"

namespace stoker::onnx {
namespace {

using ops::operator&;

Edge plus(Edge x, Edge optional) { return optional ? x + optional : x; }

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

// ---- Products

Edge fused_product(Call& in) {
  const auto factor = [&](int index, std::string_view swaps_batch, std::string_view swaps_matrix) {
    const Edge x = in.flag(swaps_batch) ? move_axis(in.input(index), 0, -2) : in.input(index);
    return in.flag(swaps_matrix) && x->rank() > 1 ? ops::transpose_matrix(x) : x;
  };
  return ops::matrix_product(factor(0, "transBatchA", "transA"), factor(1, "transBatchB", "transB")) *
         in.real("alpha", 1);
}

Edge block_quantized_product(Call& in) {
  refuse_if(static_cast<bool>(in.optional_input(4)), "g_idx");
  const std::int64_t bits = in.integer("bits", 4);
  const std::int64_t block = in.integer("block_size");
  expect((bits == 2 || bits == 4 || bits == 8) && block > 0,
         "blocks of {} fields of {} bits are not possible", block, bits);
  const Dim columns = in.integer("N");
  const Dim blocks = ceil_div(Dim(in.integer("K")), block);
  const auto fields = [&](Edge packed) {
    return ops::unpack_bits(reshape(packed, {columns, packed->elements() / columns}), static_cast<int>(bits));
  };
  const auto per_block = [&](Edge x) { return reshape(cast(x, DataType::fp32), {columns, blocks, 1}); };

  Edge zero = in.optional_input(3);
  if (zero && zero->type == DataType::uint8) zero = ops::slice_range(fields(zero), 1, 0, blocks);
  const Edge steps = reshape(cast(fields(in.input(1)), DataType::fp32), {columns, blocks, block});
  const Edge weights = (zero ? steps - per_block(zero) : steps - (1 << (bits - 1))) * per_block(in.input(2));
  const Edge matrix = slice_axis(ops::flatten(cast(weights, in.input(0)->type), 1, 3), 1, 0, in.integer("K"));
  return plus(ops::matrix_product(in.input(0), ops::transpose_matrix(matrix)), in.optional_input(5));
}

Edge scaled_integer_product(Edge a, Edge a_zero, Edge b, Edge b_zero, Edge scale) {
  return cast(ops::matrix_product(ops::centered(a, a_zero), ops::centered(b, b_zero)), scale->type) * scale;
}

Edge integer_product_to_float(Call& in) {
  return plus(scaled_integer_product(in.input(0), in.optional_input(4), in.input(1), in.optional_input(5),
                                     in.input(2) * in.input(3)),
              in.optional_input(6));
}

Edge dynamically_quantized_product(Call& in) {
  const Edges a = ops::quantize_dynamically(in.input(0));
  return plus(scaled_integer_product(a[0], a[2], in.input(1), in.optional_input(3), a[1] * in.input(2)),
              in.optional_input(4));
}

constexpr auto table = std::to_array<Operator>({
    {"Attention", 1, self_attention, "No `do_rotary`, shared cache buffer or mask of rank 4."},
    {"BiasGelu", 1, biased_gelu<Opcode::gelu>},
    {"DynamicQuantizeMatMul", 1, dynamically_quantized_product},
    {"EmbedLayerNormalization", 1, embed_layer_norm},
    {"FastGelu", 1, biased_gelu<Opcode::gelu_tanh>},
    {"FusedMatMul", 1, fused_product},
    {"Gelu", 1, biased_gelu<Opcode::gelu>},
    {"MatMulIntegerToFloat", 1, integer_product_to_float},
    {"MatMulNBits", 1, block_quantized_product, "The weights are expanded at build time. No `g_idx`."},
    {"MultiHeadAttention", 1, multi_head_attention, "No shared cache buffer or `qk` output."},
    {"QuickGelu", 1, quick_gelu},
    {"SkipLayerNormalization", 1, skip_layer_norm<true>, "No outputs of statistics."},
    {"SkipSimplifiedLayerNormalization", 1, skip_layer_norm<false>, "No outputs of statistics."},
});

}  // namespace

Table microsoft_operators() { return table; }

}  // namespace stoker::onnx
