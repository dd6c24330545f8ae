// Products of fp32, in tiles that fill the vector registers.

#include "cpu/multiplier.h"

#include <algorithm>

#include "base/integer.h"
#include "cpu/memory.h"
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/multiplier.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

// The sums stay in registers only if every loop over them is unrolled.
#define STOKER_UNROLLED _Pragma("GCC unroll 8")

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

constexpr int tile_rows = Multiplier::tile_rows;
// Four need 32 registers.
constexpr int panel_vectors = HWY_ARCH_ARM_A64 || lanes >= 16 ? 4 : 2;

/// Walks ahead of the loads, through memory that a later product reads.
struct Prefetcher {
  const std::byte* next;
  Index step;

  HWY_INLINE void advance() {
    __builtin_prefetch(next, 0, 2);
    next += step;
  }
};

template <int rows, int vectors>
class Sums {
 public:
  HWY_INLINE Sums(const Product& product, Index first_row)
      : product_(product), first_row_(first_row), last_count_(product.columns - (vectors - 1) * lanes) {
    update([](Vector, int, int) HWY_ATTR { return hn::Zero(floats); });
  }

  HWY_INLINE void add_products(Prefetcher prefetcher) {
    const float* b = as<float>(product_.b);
    const Index step = product_.a_step;
    for (Index segment = 0; segment < product_.segments; ++segment) {
      const std::byte* a[rows];
      STOKER_UNROLLED for (int row = 0; row < rows; ++row) a[row] = start_of(segment, row);
      const float* end = b + product_.depth * vectors * lanes;
      for (Index offset = product_.a_offset; b != end; offset += step, b += vectors * lanes) {
        prefetcher.advance();
        Vector right[vectors];
        STOKER_UNROLLED for (int i = 0; i < vectors; ++i) right[i] = load(b + i * lanes);
        STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
          const Vector left = splat(*as<float>(a[row] + offset));
          STOKER_UNROLLED for (int i = 0; i < vectors; ++i) sums_[row][i] =
              hn::MulAdd(left, right[i], sums_[row][i]);
        }
      }
    }
  }

  HWY_INLINE void add_depthwise_products() {
    const float* b = as<float>(product_.b);
    for (Index segment = 0; segment < product_.segments; ++segment, b += vectors * lanes) {
      Vector right[vectors];
      STOKER_UNROLLED for (int i = 0; i < vectors; ++i) right[i] = load(b + i * lanes);
      STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
        const float* a = as<float>(start_of(segment, row) + product_.a_offset);
        STOKER_UNROLLED for (int i = 0; i < vectors; ++i) sums_[row][i] =
            hn::MulAdd(part(a, i), right[i], sums_[row][i]);
      }
    }
  }

  HWY_INLINE void finish() {
    const Finish& finish = product_.finish;
    const Tile c = product_.c;
    if (product_.accumulates) add(c);
    if (finish.bias != nullptr) {
      update([&](Vector sum, int, int i) HWY_ATTR { return sum + part(finish.bias, i); });
    }
    if (finish.residual.data != nullptr) add(finish.residual);
    if (finish.clamps) {
      update([&](Vector sum, int, int)
                 HWY_ATTR { return at_most(at_least(sum, splat(finish.low)), splat(finish.high)); });
    }
    update([&](Vector sum, int row, int i) HWY_ATTR {
      store(sum, c.row<float>(first_row_ + row) + i * lanes, count(i));
      return sum;
    });
  }

 private:
  template <class Change>
  HWY_INLINE void update(const Change& change) {
    STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
      STOKER_UNROLLED for (int i = 0; i < vectors; ++i) sums_[row][i] = change(sums_[row][i], row, i);
    }
  }

  HWY_INLINE void add(Tile tile) {
    update([&](Vector sum, int row, int i)
               HWY_ATTR { return sum + part(tile.row<float>(first_row_ + row), i); });
  }

  HWY_INLINE const std::byte* start_of(Index segment, int row) const {
    return product_.a[segment * product_.rows + first_row_ + row];
  }
  HWY_INLINE Index count(int vector) const { return vector + 1 < vectors ? lanes : last_count_; }
  HWY_INLINE Vector part(const float* row, int vector) const {
    return load(row + vector * lanes, count(vector));
  }

  const Product& product_;
  Index first_row_, last_count_;
  Vector sums_[rows][vectors];
};

template <bool is_depthwise, int rows, int vectors>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const Product& product, Index first_row, Prefetcher prefetcher) {
  Sums<rows, vectors> sums(product, first_row);
  if constexpr (is_depthwise) {
    sums.add_depthwise_products();
  } else {
    sums.add_products(prefetcher);
  }
  sums.finish();
}

template <bool is_depthwise, int vectors>
void multiply_panel(const Product& product) {
  constexpr Index row_bytes = vectors * lanes * sizeof(float);
  const Index depth = product.segments * product.depth;
  Prefetcher prefetcher{product.b, 0};
  if (product.prefetches) {
    // Between them, the tiles fetch as many bytes as each of them reads.
    const Index step = ceil_div(row_bytes, ceil_div(product.rows, tile_rows));
    prefetcher = {product.b + depth * row_bytes, std::min<Index>(step, cache_line)};
  }
  Index row = 0;
  const auto take = [&](Index rows, auto multiply) {
    for (; row + rows <= product.rows; row += rows, prefetcher.next += depth * prefetcher.step) {
      multiply(product, row, prefetcher);
    }
  };
  take(tile_rows, multiply_tile<is_depthwise, tile_rows, vectors>);
  take(4, multiply_tile<is_depthwise, 4, vectors>);
  take(2, multiply_tile<is_depthwise, 2, vectors>);
  take(1, multiply_tile<is_depthwise, 1, vectors>);
}

template <bool is_depthwise, int vectors = panel_vectors>
void multiply(const Product& product) {
  if constexpr (vectors > 1) {
    if (product.columns <= (vectors - 1) * lanes) return multiply<is_depthwise, vectors - 1>(product);
  }
  multiply_panel<is_depthwise, vectors>(product);
}

}  // namespace

Multiplier vector_multiplier() { return {multiply<false>, multiply<true>, lanes, panel_vectors}; }

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(vector_multiplier);

Multiplier vector_multiplier() { return HWY_DYNAMIC_DISPATCH(vector_multiplier)(); }

}  // namespace stoker::kernels
#endif
