#pragma once

#include <limits>
#include <optional>

#include "ops/common.h"

namespace stoker::ops {

/// Between [batch, length, heads * width] and [batch, heads, length, width].
Edge split_heads(Edge x, std::int64_t heads);
Edge merge_heads(Edge x);

/// What a bias holds for a key that a query does not see.
inline constexpr double unseen = -std::numeric_limits<double>::infinity();

/// A bias on scores: `bias`, or 0 if that is null, where `is_visible`, and `hidden` elsewhere.
Edge hide_unless(Edge is_visible, Edge bias, DataType type, double hidden = unseen);
/// [queries, keys]: whether each query may see each key, where the first `past` keys precede every query.
Edge causal_mask(Graph& graph, const Dim& queries, const Dim& keys, const Dim& past);

/// A scalar: `scale`, or where that is 0, 1 / sqrt of the queries' width.
Edge attention_scale(Edge queries, double scale);

/// `ir::attention` with `attention_scale`. If `causal_past` is given, it is as `causal_mask` has it.
Edge attend(Edge q, Edge k, Edge v, Edge bias, double scale, const std::optional<Dim>& causal_past);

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

/// The softmax of scores along their last axis. A row that sees no key gives zeros.
Edge attention_weights(Edge scores);

}  // namespace stoker::ops
