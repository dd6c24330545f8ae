// Products in tiles that fill the vector registers.

#include "cpu/multiplier.h"

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/multiplier.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

struct Int32Words : PlainSums {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    const auto bits = [](Vector x) HWY_ATTR { return hn::BitCast(words, x); };
    return hn::BitCast(floats, bits(sum) + bits(left) * bits(right));
  }
};

// Does as many tiles as fit, from `row` on.
template <int rows>
HWY_NOINLINE HWY_FLATTEN void multiply_column_tiles(const Product& product, Index& row) {
  const Region& region = product.region;
  for (; row + rows <= region.rows; row += rows) {
    Sums<rows, 1> sums;
    for (Index segment = 0; segment < product.segments; ++segment) {
      const float* a[rows];
      STOKER_UNROLLED for (int i = 0; i < rows; ++i) a[i] =
          as<float>(product.a[segment * region.rows + row + i] + product.a_offset);
      const float* b = as<float>(product.b) + segment * product.depth;
      for_each_vector(product.depth, [&](Index at, Index count) HWY_ATTR {
        const Vector right = load(b + at, count);
        STOKER_UNROLLED for (int i = 0; i < rows; ++i) sums.at[i][0] =
            hn::MulAdd(load(a[i] + at, count), right, sums.at[i][0]);
      });
    }
    STOKER_UNROLLED for (int i = 0; i < rows; ++i) sums.at[i][0] = hn::SumOfLanes(floats, sums.at[i][0]);
    sums.write(product.output, {region.row + row, rows, region.column, 1});
  }
}

void multiply_column(const Product& product) {
  Index row = 0;
  multiply_column_tiles<least_sums>(product, row);
  multiply_column_tiles<1>(product, row);
}

constexpr Index wide_lanes = 8;

// Elements of 8 bytes, in loops that the compiler turns into vectors. Does as many tiles as fit, from `row`
// on.
template <class T, int rows>
HWY_NOINLINE void multiply_wide_tiles(const Product& product, Index& row) {
  const Region& region = product.region;
  for (; row + rows <= region.rows; row += rows) {
    T sums[rows][wide_lanes] = {};
    const T* b = as<T>(product.b);
    for (Index segment = 0; segment < product.segments; ++segment) {
      const std::byte* const* a = product.a + segment * region.rows + row;
      for (Index k = 0; k < product.depth; ++k, b += wide_lanes) {
        STOKER_UNROLLED for (int i = 0; i < rows; ++i) {
          const T factor = *as<T>(a[i] + product.a_offset + k * product.a_step);
          STOKER_UNROLLED for (Index lane = 0; lane < wide_lanes; ++lane) sums[i][lane] += factor * b[lane];
        }
      }
    }
    for (int i = 0; i < rows; ++i) {
      T* to = product.output.tile.row<T>(region.row + row + i) + region.column;
      for (Index lane = 0; lane < region.columns; ++lane)
        to[lane] = product.output.accumulates ? to[lane] + sums[i][lane] : sums[i][lane];
    }
  }
}

template <class T>
void multiply_wide(const Product& product) {
  Index row = 0;
  multiply_wide_tiles<T, Multiplier::tile_rows>(product, row);
  multiply_wide_tiles<T, 1>(product, row);
}

}  // namespace

Multiplier column_multiplier() { return {multiply_column, 1, 1}; }

Multiplier find_multiplier(DataType type) {
  switch (type) {
    case DataType::int32: return tiled_multiplier<Int32Words, 2>();
    // Unsigned arithmetic wraps, and gives the same bits.
    case DataType::int64: return {multiply_wide<std::uint64_t>, wide_lanes, 1};
    case DataType::fp64: return {multiply_wide<double>, wide_lanes, 1};
    default: return tiled_multiplier<Fp32Words>();
  }
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(column_multiplier);
HWY_EXPORT(find_multiplier);

Multiplier column_multiplier() { return HWY_DYNAMIC_DISPATCH(column_multiplier)(); }
Multiplier find_multiplier(DataType type) { return HWY_DYNAMIC_DISPATCH(find_multiplier)(type); }

}  // namespace stoker::kernels
#endif
