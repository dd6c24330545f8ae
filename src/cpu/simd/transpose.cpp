#include <algorithm>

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

// Block b of the vector comes from `start` of row `first + b * block_lanes`.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load_blocks(Tag tag, Tile from, Index first, Index start) {
  if constexpr (constexpr Index size = hn::MaxLanes(Tag()); size == block_lanes) {
    return hn::LoadU(tag, from.row<float>(first) + start);
  } else {
    constexpr hn::Half<Tag> half;
    return hn::Combine(tag, load_blocks(half, from, first + size / 2, start),
                       load_blocks(half, from, first, start));
  }
}

// The loads put each block of four in its place, since shuffles across blocks are slow.
HWY_INLINE void transpose_whole_square(Tile to, Tile from) {
  STOKER_UNROLLED for (Index start = 0; start < lanes; start += block_lanes) {
    Vector lines[block_lanes];
    STOKER_UNROLLED for (Index i = 0; i < block_lanes; ++i) lines[i] = load_blocks(floats, from, i, start);
    STOKER_UNROLLED for (int round = 0; round < 2; ++round) {
      const auto [a, b, c, d] = lines;
      lines[0] = hn::InterleaveLower(floats, a, c);
      lines[1] = hn::InterleaveUpper(floats, a, c);
      lines[2] = hn::InterleaveLower(floats, b, d);
      lines[3] = hn::InterleaveUpper(floats, b, d);
    }
    STOKER_UNROLLED for (Index i = 0; i < block_lanes; ++i) store(lines[i], to.row<float>(start + i));
  }
}

HWY_INLINE void transpose_square(Tile to, Tile from, Index rows, Index columns) {
  if (rows >= lanes && columns >= lanes) return transpose_whole_square(to, from);
  float before[lanes][lanes], after[lanes][lanes];
  for (Index i = 0; i < lanes; ++i) store(i < columns ? load(from.row<float>(i), rows) : splat(0), before[i]);
  transpose_whole_square({reinterpret_cast<std::byte*>(after), sizeof after[0]},
                         {reinterpret_cast<std::byte*>(before), sizeof before[0]});
  for (Index i = 0; i < std::min(rows, lanes); ++i) store(load(after[i]), to.row<float>(i), columns);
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
      transpose_square({to.at(row, column), to.row_stride}, {from.at(row, column), from.column_stride},
                       rows - row, columns - column);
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
