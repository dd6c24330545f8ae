#include "cpu/quarters.h"

#include <cmath>

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/quarters.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2
namespace {

static_assert(quarter_columns == panel_vectors * lanes);
constexpr Index strand = RowTiles::strand;

HWY_FLATTEN void write_left_factors(Tile to, Index pitch, RowPair& rows, Index half) {
  const float *upper = rows.upper, *lower = rows.lower;
  Vector upper_squares = splat(0), lower_squares = splat(0);
  for (Index start = 0; start < half; start += strand, to.data += pitch) {
    STOKER_UNROLLED for (Index i = 0; i < strand; i += lanes) {
      const Vector x11 = load(upper + start + i), x12 = load(upper + half + start + i);
      const Vector x21 = load(lower + start + i), x22 = load(lower + half + start + i);
      const Vector s1 = x21 + x22, s2 = s1 - x11;
      const Vector factors[quarter_products] = {x11, x12, s2, x11 - x21, x22, s1, x12 - s2};
      STOKER_UNROLLED for (Index j = 0; j < quarter_products; ++j) store(factors[j], to.row<float>(j) + i);
      upper_squares += hn::MulAdd(x11, x11, x12 * x12);
      lower_squares += hn::MulAdd(x21, x21, x22 * x22);
    }
  }
  rows = {upper + 2 * half, lower + 2 * half, rows.upper_squares + sum_of_lanes(upper_squares),
          rows.lower_squares + sum_of_lanes(lower_squares)};
}

HWY_FLATTEN Census take_census(const float* row, Index depth, float least_size) {
  Census census{};
  for (Index i = 0; i < depth; i += 2 * strand) {
    census.nonzero += static_cast<Index>(hn::CountTrue(floats, load(row + i) != splat(0)));
    census.large += static_cast<Index>(hn::CountTrue(floats, hn::Abs(load(row + i)) >= splat(least_size)));
  }
  return census;
}

// A product's first tiles each do a share of its subtraction.
constexpr Index subtracting_tiles = 4;
static_assert(subtracting_tiles * (RowTiles::tall - 1) <= RowTiles::least_rows);
constexpr Index steps_for_each_fetch = 8;

/// What passes from tile to tile.
struct Progress {
  const float* left;
  Prefetcher prefetcher;
  Index depth;
};

template <int rows>
HWY_INLINE void write_tile(Sums<rows, panel_vectors>& sums, const QuarterProduct& product, Index row) {
  const auto each_in = [&](auto* partial, const auto& use) HWY_ATTR {
    if (partial == nullptr) return;
    STOKER_UNROLLED for (int i = 0; i < rows * panel_vectors; ++i)
        use(sums.at[i / panel_vectors][i % panel_vectors], partial + row * quarter_columns + i * lanes);
  };
  each_in(product.kept, [](Vector sum, float* at) HWY_ATTR { store(load(at) + sum, at); });
  each_in(product.carried, [](Vector& sum, const float* at) HWY_ATTR { sum += load(at); });
  const auto& [output, region, is_cold] = product.to;
  sums.write(output,
             {region.row + row, row + rows <= region.rows ? rows : rows - 1, region.column, quarter_columns});
}

template <int rows, bool subtracts>
HWY_NOINLINE HWY_FLATTEN void multiply_tile(const QuarterProduct& product, Index tile, Index row,
                                            Progress& progress) {
  if (const auto& [output, region, is_cold] = product.to; is_cold)
    prefetch<rows, panel_vectors>(output, region.row + row, region.column);
  auto [a, prefetcher, depth] = progress;
  const auto [difference, minuend, subtrahend] = product.meanwhile;
  Index at = tile * depth * (quarter_columns / subtracting_tiles);
  Sums<rows, panel_vectors> sums;
  for (const float *b = product.right, *end = b + depth * quarter_columns; b != end; a += rows * strand) {
    STOKER_UNROLLED for (int k = 0; k < strand; ++k, b += quarter_columns) {
      if (k % steps_for_each_fetch == 0) prefetcher.advance(1);
      if (subtracts && k % (subtracting_tiles / panel_vectors) == 0) {
        store(load(minuend + at) - load(subtrahend + at), difference + at);
        at += lanes;
      }
      add_step<Fp32Words>(
          sums, [&](int i) { return a + i * strand + k; }, [&](int i) { return b + i * lanes; });
    }
  }
  progress.left = a;
  progress.prefetcher.next = prefetcher.next;
  write_tile(sums, product, row);
}

void multiply_quarters(std::span<const QuarterProduct> products, const float* left, Index rows, Index depth,
                       const Ahead& ahead) {
  const RowTiles tiles(rows);
  const Index fetches = std::ssize(products) * tiles.count * depth / steps_for_each_fetch;
  Progress progress{left, {ahead.start, ceil_div(ahead.bytes, fetches), ahead.gap}, depth};
  for (const QuarterProduct& product : products) {
    for (Index tile = 0; tile < tiles.count; ++tile) {
      constexpr int tall = RowTiles::tall;
      const bool subtracts = product.meanwhile.difference != nullptr && tile < subtracting_tiles;
      const auto run = tiles.height(tile) == tall
                           ? (subtracts ? multiply_tile<tall, true> : multiply_tile<tall, false>)
                           : (subtracts ? multiply_tile<tall - 1, true> : multiply_tile<tall - 1, false>);
      run(product, tile, tiles.start(tile), progress);
    }
  }
}

HWY_FLATTEN Spread measure(const float* panel, Index depth) {
  const float* end = panel + depth * quarter_columns;
  Vector left = splat(0), right = splat(0), least_row = splat(infinity);
  for (const float* row = panel; row != end; row += quarter_columns) {
    const Vector first = load(row) * load(row), second = load(row + lanes) * load(row + lanes);
    left += first;
    right += second;
    least_row = hn::Min(least_row, hn::SumOfLanes(floats, first + second));
  }
  if (!std::isfinite(sum_of_lanes(left + right))) return {};

  const auto rows = static_cast<float>(depth);
  const float greatest = hn::GetLane(hn::MaxOfLanes(floats, hn::Max(left, right))) / rows;
  const Vector negligible = splat(std::sqrt(greatest) / 1000);
  std::size_t count = 0;
  Vector fractions = splat(0);
  for (const float* at = panel; at != end; at += lanes) {
    count += hn::CountTrue(floats, hn::Abs(load(at)) < negligible);
    fractions += hn::Abs(load(at) - hn::Round(load(at)));
  }
  return {.least_row = hn::GetLane(least_row) / quarter_columns,
          .least_column = hn::GetLane(hn::MinOfLanes(floats, hn::Min(left, right))) / rows,
          .greatest_column = greatest,
          .negligible_share = static_cast<float>(count) / (rows * quarter_columns),
          .has_fractions = sum_of_lanes(fractions) > 0};
}

}  // namespace

std::optional<QuarterRoutines> quarter_routines() {
  return {{write_left_factors, take_census, multiply_quarters, measure}};
}
#else
std::optional<QuarterRoutines> quarter_routines() { return std::nullopt; }
#endif

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(quarter_routines);

std::optional<QuarterRoutines> quarter_routines() { return HWY_DYNAMIC_DISPATCH(quarter_routines)(); }

}  // namespace stoker::kernels
#endif
