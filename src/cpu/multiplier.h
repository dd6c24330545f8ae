#pragma once

#include <stoker/types.h>

#include <cstddef>

#include "cpu/layout.h"
#include "cpu/output.h"

namespace stoker::kernels {

/// Two runs of memory, each of `bytes`, that start `gap` bytes apart.
struct Ahead {
  const std::byte* start;
  Index gap, bytes;

  static Ahead halves(const std::byte* start, Index bytes) { return {start, bytes / 2, bytes / 2}; }
  /// As many bytes again as those from `start` on, which follow them.
  static Ahead after(const std::byte* start, Index bytes) { return halves(start + bytes, bytes); }
  Ahead part(Index index, Index count) const { return {start + bytes * index / count, gap, bytes / count}; }
};

/// a times b, for one panel of b: a few vectors wide, packed row after row, and padded to whole vectors.
///
/// A row of a comes in segments, each through a pointer of its own, so a convolution needs no copy of its
/// input.
struct Product {
  /// Segment s of row r starts `a_offset` bytes after `a[s * region.rows + r]`.
  const std::byte* const* a;
  Index a_offset;
  /// The bytes between the elements of a segment.
  Index a_step;
  Index segments, depth;
  const std::byte* b;
  Output output;
  /// The part of the output that the product gives.
  Region region;
  /// Whether the output is likely to be outside the nearest caches.
  bool is_output_cold = false;
  /// What to fetch meanwhile.
  Ahead ahead{};
  /// A segment that starts here holds only zeros, and may be left out.
  const std::byte* padding = nullptr;
  /// The bytes from one panel to the next, for a lone row that meets several.
  Index panel_stride = 0;
};

/// The innermost loops of contractions, for one type on this processor.
struct Multiplier {
  /// The rows that are held in registers together.
  static constexpr Index tile_rows = 6;

  void (*multiply)(const Product&);
  Index lanes;
  /// The most vectors in a panel's row.
  Index panel_vectors;
  /// A lone row may meet this many whole panels in one product, since one would not keep the processor busy.
  Index lone_row_panels = 1;
};

/// For fp32, fp64, int32 or int64. That for int32 cannot accumulate.
Multiplier find_multiplier(DataType type);
inline Multiplier vector_multiplier() { return find_multiplier(DataType::fp32); }
/// For fp32 whose segments are packed. Its panels are single columns, and its vectors run along the depth.
Multiplier column_multiplier();

}  // namespace stoker::kernels
