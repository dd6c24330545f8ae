#pragma once

#include <optional>

#include "codegen/plan_builder.h"
#include "ir/ops.h"

namespace stoker::codegen::cpu {

/// Elements of a buffer, seen as a tensor. The offset and strides count elements.
struct View {
  BufferId buffer;
  DataType type;
  Dim offset;
  Dims shape, strides;

  static View dense(BufferId buffer, DataType type, const Dims& shape);

  int rank() const { return static_cast<int>(shape.size()); }
  Dim elements() const { return shape::product(shape); }

  // These hold only where that can be proved.
  bool is_dense() const;
  /// Whether the elements along the last axis are adjacent.
  bool is_packed() const;
  /// Whether it is packed, and all the axes before the last could be joined into one.
  bool is_rows() const;
  bool is_same(const View& other) const;

  View transposed(const ir::Axes& order) const;
  /// Adds leading axes as needed. Each dimension is that of `to` or, perhaps only at run time, 1.
  View broadcast(const Dims& to) const;
  View sliced(int axis, const Dim& start, const Dim& size, std::int64_t step = 1) const;
  /// Nothing if no strides give the elements in the same order.
  std::optional<View> reshaped(const Dims& to) const;
};

/// [outer, n, inner], where n joins the axes from `begin` up to `end`.
Dims around(const Dims& shape, int begin, int end);

}  // namespace stoker::codegen::cpu
