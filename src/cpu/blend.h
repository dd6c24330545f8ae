#pragma once

// Weighted sums of looked-up floats, as resizing and sampling make them, in one pass.

#include <span>

#include "cpu/loops.h"
#include "cpu/picker.h"

namespace stoker::kernels {

/// One term of the sum, over a block.
struct Tap {
  Matrix table, indices, weights;
  Picker picker;
};

inline constexpr int most_taps = 16;

/// Gives false at an index out of range.
using Blend = bool (*)(Tile result, std::span<const Tap> taps, Index rows, Index columns);

struct Blends {
  /// For tables that are packed, where each row has one index and one weight.
  Blend of_rows;
  /// For weights that are packed, where all rows have the same indices, and each picks from one packed line
  /// of under 2^31 entries.
  Blend of_columns;
  /// The same for one tap without weights, which moves any elements of four bytes.
  Blend pick_columns;
};

Blends blends();

}  // namespace stoker::kernels
