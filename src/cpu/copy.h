#pragma once

#include <cstddef>

#include "cpu/layout.h"

namespace stoker::kernels {

/// Elements in rows and columns, with strides in bytes.
struct Matrix {
  std::byte* data;
  Index row_stride, column_stride;

  std::byte* at(Index row, Index column) const { return data + row * row_stride + column * column_stride; }
  Matrix from(Index row, Index column) const { return {at(row, column), row_stride, column_stride}; }
  Matrix transposed() const { return {data, column_stride, row_stride}; }
};

/// The rows of a tensor, from `row` to the end of its last two axes.
inline Matrix rows_from(const Layout& layout, std::byte* data, Index row) {
  return {data + offset_of(layout, layout.rank() - 1, row), layout.strides.end()[-2], layout.strides.back()};
}

/// Copies between any strides, so it also fills and transposes.
void copy(const Matrix& to, const Matrix& from, Index rows, Index columns, Index element_size);

/// The case of `copy` for elements of 4 bytes, where `to` is packed along its rows and `from` along its
/// columns.
void transpose_words(Matrix to, Matrix from, Index rows, Index columns);

}  // namespace stoker::kernels
