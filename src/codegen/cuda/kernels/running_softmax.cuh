// What the forms of attention share.

#pragma once

#include "fragments.cuh"

/// The queries of one block, and the keys that they may see.
template <class P, int queries>
struct QueryBlock {
  /// Counts the heads of the whole batch.
  Index head;
  Index first_query, key_count;

  // Under a causal mask the last queries have the most work, so they start first.
  DEVICE QueryBlock(const P& p, Unsigned index) {
    const Unsigned blocks_per_head = ceil_div(p.queries(), queries);
    head = index / blocks_per_head;
    first_query = (blocks_per_head - 1 - index % blocks_per_head) * queries;
    key_count = P::is_causal ? min(p.keys(), first_query + queries) : p.keys();
  }

  /// Hides the scores of keys that do not exist, or come after their query. All are before `end`.
  template <class Scores, class QueryOf, class KeyOf>
  DEVICE void mask(Scores& scores, Index end, QueryOf query_of, KeyOf key_of) const {
    if (end <= (P::is_causal ? min(key_count, first_query) : key_count)) return;
    UNROLLED(row, Scores::rows) UNROLLED(i, Scores::columns / 4) {
      if (key_of(i) >= key_count || (P::is_causal && key_of(i) > query_of(row)))
        scores.at(row, i) = -infinity();
    }
  }
};

template <class P>
DEVICE float biased(float product, float bias) {
  return bias <= P::hiding_bias ? bias : fmaf(product, P::scale, bias);
}

/// The softmax of a lane's rows over the keys so far.
template <int rows, bool is_prescaled>
struct RunningSoftmax {
  float peak[rows];
  /// This lane's part of the denominator.
  float total[rows] = {};
  /// Turns a difference of scores into a power of two.
  float rate;

  DEVICE explicit RunningSoftmax(float scale) : rate((is_prescaled ? 1 : scale) * fast::log2_e) {
    UNROLLED(row, rows) peak[row] = -infinity();
  }

  /// Turns scores into weights, and brings `output` to their scale.
  template <class Scores, class Output>
  DEVICE void absorb(Scores& scores, Output& output) {
    UNROLLED(row, rows) {
      float highest = peak[row];
      UNROLLED(i, Scores::columns / 4) highest = fmaxf(highest, scores.at(row, i));
      highest = Scores::template across_row<Max>(highest);
      float base = highest == -infinity() ? 0 : highest;
      const float decay = fast::exp2((peak[row] - base) * rate);
      peak[row] = highest;
      total[row] *= decay;
      UNROLLED(i, Output::columns / 4) output.at(row, i) *= decay;
      // The rounding of `base * rate` stays in each exponent below, so a huge base is subtracted first.
      if (!is_prescaled && __any_sync(~0u, fabsf(base * rate) > 0x1p16f)) {
        UNROLLED(i, Scores::columns / 4) scores.at(row, i) -= base;
        base = 0;
      }
      UNROLLED(i, Scores::columns / 4) {
        // A mask may add the lowest float, which must be subtracted again before it is multiplied.
        float& score = scores.at(row, i);
        score = fast::exp2(is_prescaled ? (score - base) * rate : fmaf(score, rate, -base * rate));
        total[row] += score;
      }
    }
  }
};

/// Sixteen columns of weights as the left operand of a product, whose layout is that of two tiles of sums.
template <class Element, int count>
DEVICE Vec<uint32, 4> as_left_operand(const float (&sums)[count], int step) {
  Vec<uint32, 4> operand;
  UNROLLED(i, 4) operand[i] = pack_halves<Element>(sums[8 * step + 2 * i], sums[8 * step + 2 * i + 1]);
  return operand;
}

DEVICE float reciprocal_or_zero(float total) { return total == 0 ? 0 : __frcp_rn(total); }
