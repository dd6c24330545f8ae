#pragma once

// The vector loops of Strassen's method.

#include <algorithm>
#include <optional>
#include <span>

#include "base/integer.h"
#include "cpu/multiplier.h"

namespace stoker::kernels {

inline constexpr Index quarter_products = 7;
inline constexpr Index quarter_columns = 16;

/// Cuts at least `least_rows` into tiles of six and of five.
///
/// A left factor lies tile after tile. A tile holds a `strand` of each of its rows, then the next strand of
/// each, and so on. All seven together outgrow the second cache, and only one stream is fetched ahead in
/// time.
struct RowTiles {
  static constexpr Index tall = Multiplier::tile_rows, least_rows = 20, strand = 16;

  explicit RowTiles(Index rows) : count(ceil_div(rows, tall)), tall_count(rows - (tall - 1) * count) {}

  Index start(Index tile) const { return (tall - 1) * tile + std::min(tile, tall_count); }
  Index height(Index tile) const { return tile < tall_count ? tall : tall - 1; }

  Index count, tall_count;
};

/// A row from the upper half of x, and its partner from the lower.
struct RowPair {
  const float *upper, *lower;
  /// The sums of the squares of the elements that have been read.
  float upper_squares = 0, lower_squares = 0;
};

/// Counts among a sample of a row's elements.
struct Census {
  Index nonzero, large;
};

struct QuarterProduct {
  /// `difference` becomes `minuend - subtrahend`. All have the shape of a right factor.
  struct Subtraction {
    float* difference = nullptr;
    const float *minuend, *subtrahend;
  };
  struct Destination {
    Output output;
    /// It may lack the product's last row.
    Region region;
    bool is_cold;
  };

  const float* right;
  /// Dense partial results, or null. The sums are added to `kept`, and then `carried` is added to them.
  float* kept = nullptr;
  const float* carried = nullptr;
  Destination to;
  /// A later product's right factor, which is made while this one keeps the multipliers busy.
  Subtraction meanwhile{};
};

/// The sizes of a panel's weights, as mean squares. All are zero if a weight is not finite.
struct Spread {
  float least_row, least_column, greatest_column;
  /// The share of the weights that are under a thousandth of the greatest column's size.
  float negligible_share;
  bool has_fractions;
};

struct QuarterRoutines {
  /// Reads two halves of each row, and moves on. Row i of `to` takes the left factor of product i, in strands
  /// `pitch` apart.
  void (*write_left_factors)(Tile to, Index pitch, RowPair& rows, Index half);
  Census (*take_census)(const float* row, Index depth, float least_size);
  /// The products' left factors follow one another from `left`. `ahead` is fetched meanwhile.
  void (*multiply)(std::span<const QuarterProduct> products, const float* left, Index rows, Index depth,
                   const Ahead& ahead);
  Spread (*measure)(const float* panel, Index depth);
};

/// Empty but for AVX2, the one instruction set on which the method has been timed.
std::optional<QuarterRoutines> quarter_routines();

}  // namespace stoker::kernels
