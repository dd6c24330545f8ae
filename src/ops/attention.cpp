#include "ops/attention.h"

#include <cmath>

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {

Edge split_heads(Edge x, std::int64_t heads) {
  expect_rank(x, 3, "a tensor of packed heads");
  expect(heads > 0, "there are {} heads", heads);
  return transpose(unflatten(x, 2, {heads, size(x, 2) / heads}), {0, 2, 1, 3});
}

Edge merge_heads(Edge x) { return flatten(transpose(x, {0, 2, 1, 3}), 2, 4); }

Edge hide_unless(Edge is_visible, Edge bias, DataType type, double hidden) {
  return keep_if(is_visible, bias ? bias : number(*is_visible->graph, type, 0), hidden);
}

Edge causal_mask(Graph& graph, const Dim& queries, const Dim& keys, const Dim& past) {
  return less_equal(along(iota(graph, keys), 1, 2),
                    along(iota(graph, queries), 0, 2) + dim_value(graph, past));
}

Edge attention_scale(Edge queries, double scale) {
  const Dim& width = size(queries, -1);
  if (scale == 0 && !width.is_constant()) return 1 / sqrt(dim_like(widen(queries), width));
  return number_like(widen(queries), scale != 0 ? scale : 1 / std::sqrt(static_cast<double>(width.value())));
}

Edge attend(Edge q, Edge k, Edge v, Edge bias, double scale, const std::optional<Dim>& causal_past) {
  if (!is_multiple(size(q, 1), size(k, 1))) {
    const Dim repeats = size(q, 1) / size(k, 1);
    for (Edge* x : {&k, &v}) *x = reshape_axes(repeat_each(*x, 1, repeats), 1, 2, {size(q, 1)});
  }
  // The node takes a fixed scale, and its causality knows of no past.
  const Edge factor = attention_scale(q, scale);
  const std::optional<double> fixed = uniform_value(factor);
  if (!fixed) q = q * cast(factor, q->type);
  if (causal_past && *causal_past != 0) {
    bias = hide_unless(causal_mask(*q->graph, size(q, 2), size(k, 2), *causal_past), bias, q->type);
  }
  return attention(q, k, v, bias, {fixed.value_or(1), causal_past == Dim(0)});
}

Edge rotate_pairs(Edge x, Edge cos, Edge sin, bool interleaved) {
  const Dim pairs = size(cos, -1);
  const Edges parts = split(x, -1, {2 * pairs, size(x, -1) - 2 * pairs});
  const int step = interleaved ? 2 : 1;
  const Edge a = slice_axis(parts[0], -1, 0, pairs, step);
  const Edge b = slice_axis(parts[0], -1, interleaved ? 1 : pairs, pairs, step);
  const Edges rotated{a * cos - b * sin, a * sin + b * cos};
  return concat(
      Edges{interleaved ? reshape(stack(rotated, -1), parts[0]->shape) : concat(rotated, -1), parts[1]}, -1);
}

Edges linear_attention(const LinearAttention& in) {
  const Dim groups = size(in.keys, 1);
  const auto step = [&](Region& region, const Dim& time, const Edges& carried) {
    const auto now = [&](Edge x) { return slice_axis(region.capture(x), 2, time, 1); };
    Edge state = carried[0];
    Edge value = now(in.values);
    if (in.decay) state = state * transpose_matrix(exp(now(in.decay)));
    if (in.rate) value = now(in.rate) * (value - matmul(now(in.keys), state));
    state = state + transpose_matrix(now(in.keys)) * value;
    const Edge queries = reshape_axes(now(in.queries), 1, 3, {groups, size(in.queries, 1) / groups});
    return Edges{state, flatten(matmul(queries, state), 1, 3)};
  };
  const Edges results = repeat(*in.state->graph, size(in.queries, 2), {in.state}, step);
  return {move_axis(results[1], 0, 2), results[0]};
}

Edge attention_weights(Edge scores) {
  const Edge is_blind = equal(reduce(Reduction::max, scores, {-1}), unseen);
  return select(is_blind, number_like(scores, 0), softmax(scores, -1));
}

}  // namespace stoker::ops
