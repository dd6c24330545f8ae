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

// `to` is packed along its rows and `from` along its columns.
template <class T>
void transpose_square(Matrix to, Matrix from) {
  using Four [[gnu::vector_size(4 * sizeof(T))]] = T;
  const auto a = load<Four>(from.at(0, 0));
  const auto b = load<Four>(from.at(0, 1));
  const auto c = load<Four>(from.at(0, 2));
  const auto d = load<Four>(from.at(0, 3));
  const Four ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Four ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Four cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Four cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store<Four>(to.at(0, 0), __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
  store<Four>(to.at(1, 0), __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
  store<Four>(to.at(2, 0), __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
  store<Four>(to.at(3, 0), __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
}

template <class T>
void transpose(Matrix to, Matrix from, Index rows, Index columns) {
  const Index whole_rows = rows / 4 * 4;
  const Index whole_columns = columns / 4 * 4;
  for (Index row = 0; row < whole_rows; row += 4) {
    for (Index column = 0; column < whole_columns; column += 4) {
      transpose_square<T>(to.from(row, column), from.from(row, column));
    }
  }
  copy_singly<T>(to.from(0, whole_columns), from.from(0, whole_columns), whole_rows, columns - whole_columns);
  copy_singly<T>(to.from(whole_rows, 0), from.from(whole_rows, 0), rows - whole_rows, columns);
}

template <class T>
void copy_as(Matrix to, Matrix from, Index rows, Index columns) {
  constexpr Index size = sizeof(T);
  if (to.column_stride != size && to.row_stride == size) {
    to = to.transposed();
    from = from.transposed();
    std::swap(rows, columns);
  }
  if (to.column_stride != size || columns < 4) return copy_singly<T>(to, from, rows, columns);
  if (from.column_stride == 0) return fill_rows<T>(to, from, rows, columns);
  if (from.column_stride == size) {
    for (Index row = 0; row < rows; ++row) std::memcpy(to.at(row, 0), from.at(row, 0), columns * size);
    return;
  }
  if constexpr (size == 2 || size == 4) {
    if (from.row_stride == size) return transpose<T>(to, from, rows, columns);
  }
  copy_singly<T>(to, from, rows, columns);
}

}  // namespace

void copy(Matrix to, Matrix from, Index rows, Index columns, Index element_size) {
  switch (element_size) {
    case 1: return copy_as<std::uint8_t>(to, from, rows, columns);
    case 2: return copy_as<std::uint16_t>(to, from, rows, columns);
    case 4: return copy_as<std::uint32_t>(to, from, rows, columns);
    default: return copy_as<std::uint64_t>(to, from, rows, columns);
  }
}

}  // namespace stoker::kernels
