#pragma once

#include <optional>

#include "base/integer.h"
#include "cpu/memory.h"
#include "cpu/multiplier.h"

namespace stoker::kernels {

/// Rows of fp32 in segments of adjacent elements, found as `Product::a` finds them.
struct SegmentedRows {
  const std::byte* const* starts;
  Index rows, segments, depth;
};

/// Multiplies fp32 by way of narrower numbers, several to each 32-bit word. Its products have one segment,
/// and their depth counts words.
struct NarrowMultiplier : Multiplier {
  /// The factors in a word, and the words that follow the factors of a row or a column.
  Index word_factors, extra_words;
  /// Writes each row of the left factor as one run of words, and may write a cache line beyond it.
  void (*narrow_rows)(Tile to, const SegmentedRows& from);
  /// Writes each column as words, in whole vectors. Without extra words, it may work in place.
  void (*narrow_columns)(Tile to, Tile from, Index depth, Index columns);

  Index words(Index depth) const { return ceil_div(depth, word_factors); }
  /// An odd number of lines keeps the rows out of each other's cache sets.
  Index row_bytes(Index depth) const {
    return round_up((words(depth) + extra_words) * 4 + Index{cache_line}, 2 * cache_line) + Index{cache_line};
  }
};

// Each gives nothing unless the processor has the instructions.

/// Rounds both factors to bf16.
std::optional<NarrowMultiplier> bf16_multiplier();
/// For integers: on the right those of int8, and on the left any that lie within 255 of 0 and of the rest of
/// their row. A row has at most 65,536 elements. Reduced weights lie within 64 of 0.
std::optional<NarrowMultiplier> byte_multiplier(bool has_reduced_weights);

}  // namespace stoker::kernels
