#include "ops/attention.h"

#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

Edge heads_of(Call& in, int index, std::string_view count) {
  const Edge x = in.input(index);
  return x->rank() == 4 ? x : ops::split_heads(x, in.integer(count));
}

// What the mask and the keys' true lengths add to the scores. Null if nothing.
Edge score_bias(Call& in, DataType type, const Dim& keys) {
  Edge bias = in.optional_input(3);
  if (bias) {
    bias = bias->type == DataType::boolean ? ops::hide_unless(bias, {}, type) : cast(bias, type);
    bias = ops::pad_axis(bias, -1, 0, keys - ops::size(bias, -1), ops::unseen);
  }
  const Edge lengths = in.optional_input(6);
  if (!lengths) return bias;
  return ops::hide_unless(ops::less(ops::along(iota(in.graph(), keys), 3, 4), ops::along(lengths, 0, 4)),
                          bias, type);
}

std::optional<Dim> causal_past(Call& in) {
  if (!in.flag("is_causal")) return std::nullopt;
  return in.optional_input(4) ? ops::size(in.input(4), 2) : 0;
}

// For what the Attention node cannot do. Gives the result, and the stage of the scores that the node asks
// for.
Edges attend_in_stages(Call& in, Edge q, Edge k, Edge v, Edge bias) {
  const auto per_head = [&](Edge x) {
    return ops::repeat_each(cast(x, ops::widen(q)->type), 1, ops::size(q, 1) / ops::size(x, 1));
  };
  const Edge scores = matmul(ops::widen(q), ops::transpose_matrix(per_head(k))) *
                      ops::attention_scale(q, in.real("scale", 0));
  const double cap = in.real("softcap", 0);
  const Edge capped = cap > 0 ? ops::tanh(scores / cap) * cap : scores;
  if (const auto past = causal_past(in)) {
    bias = ops::hide_unless(ops::causal_mask(in.graph(), ops::size(q, 2), ops::size(k, 2), *past), bias,
                            q->type);
  }
  const Edge biased = bias ? capped + ops::widen(bias) : capped;
  const Edge weights = ops::attention_weights(biased);

  const Edges stages{scores, capped, biased, weights};
  const std::int64_t stage = in.integer("qk_matmul_output_mode", 0);
  expect(stage >= 0 && stage < std::ssize(stages), "qk_matmul_output_mode is {}", stage);
  return {cast(matmul(weights, per_head(v)), q->type), cast(stages[stage], q->type)};
}

Edges attend(Call& in) {
  const auto with_past = [&](Edge x, Edge past) { return past ? concat(Edges{past, x}, 2) : x; };
  const Edge q = heads_of(in, 0, "q_num_heads");
  const Edge k = with_past(heads_of(in, 1, "kv_num_heads"), in.optional_input(4));
  const Edge v = with_past(heads_of(in, 2, "kv_num_heads"), in.optional_input(5));
  const Edge bias = score_bias(in, q->type, ops::size(k, 2));
  const Edges results = in.wants(3) || in.real("softcap", 0) > 0
                            ? attend_in_stages(in, q, k, v, bias)
                            : Edges{ops::attend(q, k, v, bias, in.real("scale", 0), causal_past(in)), {}};
  return {in.input(0)->rank() == 4 ? results[0] : ops::merge_heads(results[0]), k, v, results[1]};
}

Edge rotary_embedding(Call& in) {
  const Edge x = heads_of(in, 0, "num_heads");
  const Dim width =
      in.integer("rotary_embedding_dim", 0) != 0 ? in.integer("rotary_embedding_dim") : ops::size(x, 3);
  const auto angles = [&](Edge cache) {
    if (const Edge positions = in.optional_input(3)) cache = ops::take(cache, positions, 0);
    return ops::unsqueeze(ops::slice_range(cache, -1, 0, width / 2), {1});
  };
  const Edge y = ops::rotate_pairs(x, angles(in.input(1)), angles(in.input(2)), in.flag("interleaved"));
  return in.input(0)->rank() == 4 ? y : ops::merge_heads(y);
}

Edges linear_attention(Call& in) {
  const auto [is_gated, is_delta] =
      in.choice<std::pair<bool, bool>>("update_rule", {{"gated_delta", {true, true}},
                                                       {"linear", {false, false}},
                                                       {"gated", {true, false}},
                                                       {"delta", {false, true}}});
  const auto heads = [&](int index, std::int64_t count) {
    return ops::widen(ops::split_heads(in.input(index), count));
  };
  const std::int64_t groups = in.integer("kv_num_heads");
  ops::LinearAttention parts{heads(0, in.integer("q_num_heads")), heads(1, groups), heads(2, groups)};
  const Edge past = in.optional_input(3);
  const Dims state_shape{ops::size(parts.keys, 0), groups, ops::size(parts.keys, 3),
                         ops::size(parts.values, 3)};
  parts.state = past ? ops::widen(past) : ops::zeros(in.graph(), parts.keys->type, state_shape);
  if (is_gated) parts.decay = heads(4, groups);
  if (is_delta) parts.rate = ops::widen(ops::unsqueeze(ops::transpose_matrix(in.input(5)), {3}));

  const Edges results = ops::linear_attention(parts);
  const DataType type = in.input(0)->type;
  return {cast(ops::merge_heads(results[0]) * ops::attention_scale(parts.queries, in.real("scale", 0)), type),
          cast(results[1], past ? past->type : type)};
}

constexpr auto table = std::to_array<Operator>({
    {"Attention", 23, attend, "A query that may see no key gives zeros."},
    {"LinearAttention", 27, linear_attention, "Runs step by step."},
    {"RotaryEmbedding", 23, rotary_embedding},
});

}  // namespace

Table attention_operators() { return table; }

}  // namespace stoker::onnx
