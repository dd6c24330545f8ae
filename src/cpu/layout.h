#pragma once

#include <stoker/types.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace stoker::kernels {

using Index = std::int64_t;
using Indices = std::vector<Index>;

/// Where a tensor's elements lie, relative to its first. Strides count bytes.
struct Layout {
  DataType type = DataType::fp32;
  Indices dims, strides;

  static Layout dense(DataType type, const Indices& dims);

  int rank() const { return static_cast<int>(dims.size()); }
  Index element_size() const { return static_cast<Index>(size_of(type)); }
  Index elements() const;
  bool is_dense() const;
  /// Whether the elements along the last axis are adjacent.
  bool is_packed() const;
  /// Whether the elements of a column lie closer together than those of a row. It needs two axes.
  bool is_transposed() const;
  /// The stride of all the axes before the last, if they could be joined into one.
  std::optional<Index> row_stride() const;
  /// The axes from `begin` up to `end`.
  Layout axes(int begin, int end) const;

  bool operator==(const Layout&) const = default;
};

Index product(std::span<const Index> dims);

/// Drops the axes of size 1 from layouts of equal dimensions, and joins the neighbours that are one run in
/// all of them. The last `kept` axes are left alone. Axes of size 1 are then put in front, up to
/// `least_rank`.
void join_axes(std::span<Layout> layouts, int least_rank, int kept = 0);

/// The byte offset of an element, given its row-major position among the first `rank` axes.
inline Index offset_of(const Layout& layout, int rank, Index position) {
  Index offset = 0;
  for (int axis = rank - 1; axis > 0; --axis) {
    offset += position % layout.dims[axis] * layout.strides[axis];
    position /= layout.dims[axis];
  }
  return rank == 0 ? 0 : offset + position * layout.strides[0];
}

/// A range of rows and one of columns. A column is a position on the last axis, and a row one on all the
/// others.
struct Region {
  Index row, rows, column, columns;
};

struct Rows {
  Index begin, end;
};

}  // namespace stoker::kernels
