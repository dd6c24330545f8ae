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

#if HWY_TARGET == HWY_SCALAR
HWY_INLINE void transpose_square(Tile to, Tile from, Index, Index) {
  *to.row<float>(0) = *from.row<float>(0);
}
#else
constexpr Index block_lanes = 4;

// Block b of the vector comes from row `first + b * block_lanes`. There are only `rows` rows, of `count`
// elements.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, Tile from, Index first, Index rows, Index count) {
  if constexpr (constexpr Index size = hn::MaxLanes(Tag()); size == block_lanes) {
    if (first >= rows) return hn::Zero(tag);
    return load(tag, from.row<float>(first), count >= size ? lanes : count);
  } else {
    constexpr hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, from, first + size / 2, rows, count),
                       load_blocks(half, from, first, rows, count));
  }
}

// The loads put each block in its place, since shuffles across blocks are slow.
HWY_INLINE void transpose_square(Tile to, Tile from, Index rows, Index columns) {
  STOKER_UNROLLED for (Index start = 0; start < lanes; start += block_lanes) {
    if (start >= rows) break;
    const Tile part{from.data + start * sizeof(float), from.stride};
    Vector lines[block_lanes];
    STOKER_UNROLLED for (Index i = 0; i < block_lanes; ++i) lines[i] =
        load_blocks(floats, part, i, columns, rows - start);
    STOKER_UNROLLED for (int round = 0; round < 2; ++round) {
      const auto [a, b, c, d] = lines;
      lines[0] = hn::InterleaveLower(floats, a, c);
      lines[1] = hn::InterleaveUpper(floats, a, c);
      lines[2] = hn::InterleaveLower(floats, b, d);
      lines[3] = hn::InterleaveUpper(floats, b, d);
    }
    STOKER_UNROLLED for (Index i = 0; i < block_lanes; ++i) {
      if (start + i < rows) store(lines[i], to.row<float>(start + i), columns);
    }
  }
}
#endif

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
