#include "cpu/copy.h"
#include "cpu/loops.h"
#include "cpu/memory.h"
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/transpose.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// Each round moves the lowest bit of an element's position to the top, so log2(lanes) of them swap its row
// and column.
HWY_INLINE void transpose_square(Tile to, Tile from, Index rows, Index columns) {
  Vector lines[lanes];
  STOKER_UNROLLED for (Index i = 0; i < lanes; ++i) lines[i] =
      i < columns ? load(from.row<float>(i), rows) : splat(0);
#if HWY_TARGET != HWY_SCALAR
  STOKER_UNROLLED for (Index round = 1; round < lanes; round *= 2) {
    Vector next[lanes];
    STOKER_UNROLLED for (Index i = 0; i < lanes / 2; ++i) {
      next[i] = hn::ConcatEven(floats, lines[2 * i + 1], lines[2 * i]);
      next[i + lanes / 2] = hn::ConcatOdd(floats, lines[2 * i + 1], lines[2 * i]);
    }
    STOKER_UNROLLED for (Index i = 0; i < lanes; ++i) lines[i] = next[i];
  }
#endif
  STOKER_UNROLLED for (Index i = 0; i < lanes; ++i) {
    if (i < rows) store(lines[i], to.row<float>(i), columns);
  }
}

}  // namespace

HWY_FLATTEN void transpose_words(Matrix to, Matrix from, Index rows, Index columns) {
  Index row = 0;
  // The planes of a colour image.
  for (; columns == 3 && to.row_stride == 3 * sizeof(float) && row + lanes <= rows; row += lanes) {
    const auto plane = [&](int i) HWY_ATTR { return load(as<float>(from.at(row, i))); };
    hn::StoreInterleaved3(plane(0), plane(1), plane(2), floats, as<float>(to.at(row, 0)));
  }
  for (; row < rows; row += lanes) {
    for (Index column = 0; column < columns; column += lanes) {
      const Tile target{to.at(row, column), to.row_stride};
      const Tile source{from.at(row, column), from.column_stride};
      if (row + lanes <= rows && column + lanes <= columns) {
        transpose_square(target, source, lanes, lanes);
      } else {
        transpose_square(target, source, rows - row, columns - column);
      }
    }
  }
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(transpose_words);

void transpose_words(Matrix to, Matrix from, Index rows, Index columns) {
  HWY_DYNAMIC_DISPATCH(transpose_words)(to, from, rows, columns);
}

}  // namespace stoker::kernels
#endif
