#pragma once

#include <stoker/types.h>

#include <cstddef>
#include <limits>

#include "cpu/layout.h"
#include "cpu/loops.h"

namespace stoker::kernels {

/// What is done to sums of fp32 before they leave the registers, in this order.
struct Finish {
  /// One for each column, or null.
  const float* bias = nullptr;
  /// Its data may be null.
  Tile residual{};
  bool clamps = false;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// c = a b, for one panel of b: a few vectors wide, packed row after row, and padded to whole vectors.
///
/// A row of a comes in segments, each through a pointer of its own, so a convolution needs no copy of its
/// input.
struct Product {
  /// Segment s of row r starts `a_offset` bytes after `a[s * rows + r]`.
  const std::byte* const* a;
  Index a_offset;
  /// The bytes between the elements of a segment.
  Index a_step;
  Index segments, depth;
  const std::byte* b;
  Tile c;
  Index rows, columns;
  /// Whether to add to what c holds.
  bool accumulates = false;
  Finish finish;
  /// Whether the bytes that follow b will be needed next, and should be fetched meanwhile.
  bool prefetches = false;
};

/// The innermost loops of contractions, for one type on this processor.
struct Multiplier {
  /// The rows that are held in registers together.
  static constexpr Index tile_rows = 6;

  void (*multiply)(const Product&);
  /// Has a depth of 1, and each column reads its own element of a segment. May be null.
  void (*multiply_depthwise)(const Product&);
  Index lanes;
  /// The most vectors in a panel's row.
  Index panel_vectors;
};

/// For fp32, fp64, int32 or int64.
Multiplier find_multiplier(DataType type);
Multiplier vector_multiplier();

}  // namespace stoker::kernels
