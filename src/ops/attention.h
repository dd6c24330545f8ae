#pragma once

#include "ops/common.h"

namespace stoker::ops {

/// Between [batch, length, heads * width] and [batch, heads, length, width].
Edge split_heads(Edge x, std::int64_t heads);
Edge merge_heads(Edge x);

/// A bias on scores: 0 where `is_visible`, and `hidden` elsewhere.
Edge mask_bias(Edge is_visible, DataType type, double hidden);
/// [queries, keys]: whether each query may see each key, where the first `past` keys precede every query.
Edge causal_mask(Graph& graph, const Dim& queries, const Dim& keys, const Dim& past);

/// 1 / sqrt(width), where `scale` is 0.
double attention_scale(Edge queries, double scale);

/// Rotates pairs among the first elements of the last axis. `cos` and `sin` broadcast against one element of
/// each pair. A pair is neighbours if `interleaved`, else one element from each half.
Edge rotate_pairs(Edge x, Edge cos, Edge sin, bool interleaved);

/// Attention whose keys and values are summed into a state [batch, groups, key width, value width]. The other
/// edges are [batch, heads or groups, length, width].
struct LinearAttention {
  Edge queries, keys, values, state;
  /// The logarithm of what each step keeps of the state, or null.
  Edge decay;
  /// How far each step corrects what the state holds for its key, or null to add to it.
  Edge rate;
};

/// Gives the unscaled result and the last state.
Edges linear_attention(const LinearAttention& in);

}  // namespace stoker::ops
