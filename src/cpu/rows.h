#pragma once

#include "cpu/layout.h"
#include "cpu/loops.h"

namespace stoker::kernels {

/// One step of a softmax that runs down the columns of scores, a block of keys at a time. Each column is a
/// query. All the arrays have rows of `width` elements, a whole number of vectors.
struct SoftmaxStep {
  Index width;
  /// [keys, width]. They become the weights of these keys, not yet divided by `total`.
  float* scores;
  Index keys;
  float scale;
  /// A row for each key, or just one element if `is_bias_uniform`. Its data may be null.
  Tile bias;
  bool is_bias_uniform;
  /// Column i sees the keys up to `horizon + i`.
  Index horizon;
  /// [width], over the keys so far.
  float* greatest;
  float* total;
  /// [depth, width]. The weighted sum of the values so far, which is rescaled to suit the new weights.
  float* output;
  Index depth;
};

/// Attention for one query, which a decoder asks for each token. Its vectors run along the depth.
struct LoneQuery {
  const float* query;
  Tile keys, values;
  Index count, key_depth, value_depth;
  float scale;
  /// An element for each key, or null.
  const float* bias;
  /// Room for `count` elements, rounded up to whole vectors.
  float* scores;
  float* output;
};

/// The least row for `find_greatest`, which fills the widest vector.
inline constexpr Index least_searched_columns = 16;

/// Vector routines for fp32 that look at whole rows or columns.
struct RowRoutines {
  void (*softmax)(Tile result, Tile x, Index rows, Index columns);
  void (*log_softmax)(Tile result, Tile x, Index rows, Index columns);
  void (*normalize)(Tile result, Tile x, Index rows, Index columns, float epsilon, bool center);
  /// The position of the first NaN, or else of the first element that is greatest when multiplied by `sign`.
  Index (*find_greatest)(const float* row, Index columns, float sign);
  /// Adds each of the rows of x, times its weight, to `sums`.
  void (*add_weighted)(float* sums, const float* weights, Tile x, Index rows, Index columns);
  /// How many of the first keys hold all of a query's weight: those up to the last that its bias does not
  /// hide.
  Index (*count_weighty_keys)(const float* bias, Index keys);
  void (*advance_softmax)(const SoftmaxStep&);
  /// Divides the output by the total, or leaves zeros where no key had any weight.
  void (*end_softmax)(const SoftmaxStep&);
  void (*attend_alone)(const LoneQuery&);
};

RowRoutines row_routines();

}  // namespace stoker::kernels
