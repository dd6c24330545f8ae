#include "cpu/copy.h"

#include <cstdint>
#include <cstring>
#include <utility>

namespace stoker::kernels {
namespace {

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(std::byte* to, T value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
void copy_singly(Matrix to, Matrix from, Index rows, Index columns) {
  if (columns < 8 && rows > columns) return copy_singly<T>(to.transposed(), from.transposed(), columns, rows);
  for (Index row = 0; row < rows; ++row) {
#pragma GCC unroll 4
    for (Index column = 0; column < columns; ++column)
      store(to.at(row, column), load<T>(from.at(row, column)));
  }
}

template <class T>
void fill_rows(Matrix to, Matrix from, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    const T value = load<T>(from.at(row, 0));
    std::byte* start = to.at(row, 0);
#pragma omp simd
    for (Index column = 0; column < columns; ++column) store(start + column * sizeof(T), value);
  }
}

template <class T>
void copy_as(Matrix to, Matrix from, Index rows, Index columns) {
  constexpr Index size = sizeof(T);
  if (to.column_stride != size && to.row_stride == size) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, columns);
  }
  const bool is_transposed = to.column_stride == size && from.row_stride == size && from.column_stride != 0;
  if (size == 4 && is_transposed && (columns > 3 ? rows > 3 : columns == 3 && to.row_stride == 3 * size))
    return transpose_words(to, from, rows, columns);
  if (to.column_stride != size || columns < 4) return copy_singly<T>(to, from, rows, columns);
  if (from.column_stride == 0) return fill_rows<T>(to, from, rows, columns);
  if (from.column_stride == size) {
    for (Index row = 0; row < rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), columns * size);
    return;
  }
  copy_singly<T>(to, from, rows, columns);
}

}  // namespace

void copy(const Matrix& to, const Matrix& from, Index rows, Index columns, Index element_size) {
  switch (element_size) {
    case 1: return copy_as<std::uint8_t>(to, from, rows, columns);
    case 2: return copy_as<std::uint16_t>(to, from, rows, columns);
    case 4: return copy_as<std::uint32_t>(to, from, rows, columns);
    default: return copy_as<std::uint64_t>(to, from, rows, columns);
  }
}

}  // namespace stoker::kernels
