// Products in tiles that fill the vector registers. Highway includes this once for each instruction set.
//
// Both factors are read as 32-bit words. A type `Words` says what those hold, through two functions:
// `add_products(sum, left, right)` for each word, and `end(sum, left, right)` for what follows the last.

#if defined(STOKER_CPU_SIMD_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CPU_SIMD_TILES_INL_H
#undef STOKER_CPU_SIMD_TILES_INL_H
#else
#define STOKER_CPU_SIMD_TILES_INL_H
#endif

#include <algorithm>
#include <concepts>
#include <span>

#include "base/integer.h"
#include "cpu/multiplier.h"
#include "cpu/simd/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

/// For words whose sums are stored as they are.
struct PlainSums {
  static HWY_INLINE Vector end(Vector sum, const std::byte* /*left*/, const float* /*right*/) { return sum; }
};

struct Fp32Words : PlainSums {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    return add_product(sum, left, right);
  }
};

// Four need 32 registers.
inline constexpr int panel_vectors = HWY_ARCH_ARM_A64 || lanes >= 16 ? 4 : 2;

// It takes this many to hide the latency of two multipliers.
inline constexpr int least_sums = 8;

/// Walks ahead of the loads, through memory that a later product reads.
struct Prefetcher {
  const std::byte* next;
  Index step, gap;

  HWY_INLINE void advance(int words) {
    __builtin_prefetch(next, 0, 2);
    __builtin_prefetch(next + gap, 0, 2);
    next += step * words;
  }
};

/// Adds the products of the word at each `left(row)` with the vector at each `right(i)`.
template <class Words, int rows, int vectors>
HWY_INLINE void add_step(Sums<rows, vectors>& sums, const auto& left, const auto& right) {
  Vector columns[vectors];
  STOKER_UNROLLED for (int i = 0; i < vectors; ++i) columns[i] = load(right(i));
  STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
    const Vector word = splat(*left(row));
    STOKER_UNROLLED for (int i = 0; i < vectors; ++i) sums.at[row][i] =
        Words::add_products(sums.at[row][i], word, columns[i]);
  }
}

// Each turn of the loop takes this many `words`. The sums may span several panels, each `width` vectors wide.
template <class Words, int words, int width, int rows, int vectors>
HWY_INLINE void add_segment(Sums<rows, vectors>& sums, const Product& product, const std::byte* const* starts,
                            const float*& b, Prefetcher& prefetcher) {
  const auto column = [&b, stride = product.panel_stride / Index{sizeof(float)}](int i) {
    return b + i / width * stride + i % width * lanes;
  };
  const std::byte* a[rows];
  STOKER_UNROLLED for (int row = 0; row < rows; ++row) a[row] = starts[row];
  const float* end = b + product.depth * width * lanes;
  const Index step = product.a_step;
  Index offset = product.a_offset;
  while (b != end) {
    // Narrow panels have no load to spare.
    if constexpr (vectors > 1 && vectors == width) prefetcher.advance(words);
    STOKER_UNROLLED for (int word = 0; word < words; ++word, offset += step, b += width * lanes) {
      // Were it to see through the offset, GCC would keep a pointer for each row of each word.
      offset = opaque(offset);
      add_step<Words>(sums, [&](int row) { return as<float>(a[row] + offset); }, column);
    }
  }
  STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
    STOKER_UNROLLED for (int i = 0; i < vectors; ++i) sums.at[row][i] =
        Words::end(sums.at[row][i], a[row] + offset, column(i));
  }
}

// The processor's own prefetcher does not foresee these short pieces of rows.
template <int rows, int vectors>
HWY_INLINE void prefetch(const Output& output, Index row, Index column) {
  const Tile residual = output.finish.residual;
  STOKER_UNROLLED for (int i = 0; i < rows; ++i) {
    prefetch_for_writing(output.tile.row<float>(row + i) + column, vectors * lanes);
    if (residual.data == nullptr) continue;
    STOKER_UNROLLED for (Index at = 0; at < vectors * lanes; at += cache_line / sizeof(float)) {
      __builtin_prefetch(residual.row<float>(row + i) + column + at);
    }
  }
}

// Does as many tiles as fit, from `row` up to `end`. Several `words` are for whole panels only.
template <class Words, int rows, int vectors, int words = 1, int width = vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tiles(const Product& product, Index& row, Index end,
                                             Prefetcher& shared_prefetcher) {
  // Beside only twelve products, the loop's own instructions cost a sixth of a core that two threads share.
  if constexpr (words == 1 && vectors == 2 && rows >= 4) {
    const auto suits = [&](int unrolled) {
      return product.region.columns == vectors * lanes && product.depth % unrolled == 0 &&
             shared_prefetcher.step * unrolled <= Index{cache_line};
    };
    if (suits(4)) return multiply_tiles<Words, rows, vectors, 4>(product, row, end, shared_prefetcher);
    // For the colours of a picture.
    if constexpr (std::same_as<Words, Fp32Words>) {
      if (suits(3)) return multiply_tiles<Words, rows, vectors, 3>(product, row, end, shared_prefetcher);
    }
  }
  Region region = product.region;
  if constexpr (words > 1) region.columns = vectors * lanes;
  Prefetcher prefetcher = shared_prefetcher;
  for (; row + rows <= end; row += rows) {
    if (product.is_output_cold) prefetch<rows, vectors>(product.output, region.row + row, region.column);
    Sums<rows, vectors> sums;
    const float* b = as<float>(product.b);
    for (Index segment = 0; segment < product.segments; ++segment) {
      const std::span<const std::byte* const, rows> starts(product.a + segment * region.rows + row, rows);
      if (std::ranges::all_of(starts, [&](const std::byte* start) { return start == product.padding; })) {
        b += product.depth * width * lanes;
      } else {
        add_segment<Words, words, width>(sums, product, starts.data(), b, prefetcher);
      }
    }
    sums.write(product.output, {region.row + row, rows, region.column, region.columns});
  }
  shared_prefetcher.next = prefetcher.next;
}

template <class Words, int vectors>
void multiply(const Product& product) {
  if constexpr (vectors > 1) {
    if (product.region.columns <= (vectors - 1) * lanes) return multiply<Words, vectors - 1>(product);
  }
  constexpr int tile_rows = vectors == 1 ? least_sums : Multiplier::tile_rows;
  const Index rows = product.region.rows;
  Prefetcher prefetcher{product.b, 0, 0};
  if (const Ahead& ahead = product.ahead; ahead.bytes > 0) {
    const Index rounds = std::max<Index>(ceil_div(rows, tile_rows) * product.segments * product.depth, 1);
    prefetcher = {ahead.start, std::min<Index>(ceil_div(ahead.bytes, rounds), cache_line), ahead.gap};
  }
  // A tile of one or two rows waits for its weights, so the last whole one is cut up with them instead.
  const Index rest = rows % tile_rows;
  const Index whole = tile_rows == 6 && rows > tile_rows && (rest == 1 || rest == 2 || rest == 5)
                          ? rows - rest - tile_rows
                          : rows - rest;
  Index row = 0;
  if (whole > 0) multiply_tiles<Words, tile_rows, vectors>(product, row, whole, prefetcher);
  if (rows - row >= 4) multiply_tiles<Words, 4, vectors>(product, row, rows, prefetcher);
  if (rows - row >= 3) multiply_tiles<Words, 3, vectors>(product, row, rows, prefetcher);
  if (rows - row >= 2) multiply_tiles<Words, 2, vectors>(product, row, rows, prefetcher);
  if (rows - row >= 1) multiply_tiles<Words, 1, vectors>(product, row, rows, prefetcher);
}

template <class Words, int vectors = panel_vectors>
Multiplier tiled_multiplier() {
  const auto multiply_any = [](const Product& product) HWY_ATTR {
    if (product.region.columns <= vectors * lanes) return multiply<Words, vectors>(product);
    Index row = 0;
    Prefetcher none{};
    multiply_tiles<Words, 1, least_sums, 1, vectors>(product, row, 1, none);
  };
  return {multiply_any, lanes, vectors, least_sums / vectors};
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
