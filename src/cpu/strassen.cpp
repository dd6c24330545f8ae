#include "cpu/strassen.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

constexpr Index size = sizeof(float);
constexpr Index depth_unit = 2 * RowTiles::strand;
// Below these, the sums cost as much as the eighth product would.
constexpr Index least_depth = 128, least_rows = 48, least_columns = 256;
// Each block subtracts the weights anew, so tall ones save some. But they leave more threads to share a
// block, and each writes its left factors, which only many columns make up for.
constexpr Index usual_rows = 102, most_rows = 204, many_thread_columns = 1024;
// The left factors stay in the third cache.
constexpr Index most_depth = 8192;
// A chunk's weights, their differences and the next chunk's weights stay in the second.
constexpr Index most_chunk_depth = 768;

// How many times smaller than the greatest a row of x, and a column and a row of the weights, may be.
constexpr float x_row_ratio = 8, column_ratio = 4, weight_row_ratio = 16;
// A third of the elements of a row of x, zeros aside, are to be within this ratio of its root mean square.
constexpr float x_element_ratio = 32;
// Sparse weights keep parts of x apart, which may differ greatly in size.
constexpr float most_negligible_share = 1.0F / 64;

// Both are squares. Within this range, no sum overflows and no square is lost. A NaN is outside it.
bool is_comparable(float squares, float greatest, float ratio) {
  return squares >= 1e-20F && greatest <= 1e20F && squares * ratio * ratio >= greatest;
}

}  // namespace

/// The start of a thread's memory. The left factors follow it, chunk after chunk.
struct alignas(cache_line) Strassen::Memory {
  float* left_factors(const Chunk& chunk, Index rows) {
    return reinterpret_cast<float*>(this + 1) + quarter_products * rows * chunk.start / 2;
  }

  float differences[3][most_chunk_depth / 2 * quarter_columns];
  float partials[2][most_rows / 2 * quarter_columns];
  bool takes_block;
};

bool Strassen::suits(Index depth, Index columns) {
  return depth >= least_depth && depth <= most_depth && depth % depth_unit == 0 && columns >= least_columns &&
         quarter_routines();
}

Index Strassen::block_rows(Index columns, int threads) {
  return columns >= many_thread_columns * threads ? most_rows : usual_rows;
}

bool Strassen::pays(Index block_rows, Index thread_columns) {
  return block_rows >= least_rows && thread_columns >= least_columns;
}

Spread Strassen::measure(const std::byte* panel, Index depth) {
  return quarter_routines().value().measure(as<float>(panel), depth);
}

bool Strassen::are_balanced(const Spread& left_panel, const Spread& right_panel) {
  const auto fits = [](const Spread& panel, const Spread& other) {
    const float greatest = std::max(panel.greatest_column, other.greatest_column);
    // Sums of integers are relied on to be exact up to 2^24, which the method's own sums would pass first.
    return panel.has_fractions && is_comparable(panel.least_column, greatest, column_ratio) &&
           is_comparable(panel.least_row, greatest, weight_row_ratio) &&
           panel.negligible_share <= most_negligible_share;
  };
  return fits(left_panel, right_panel) && fits(right_panel, left_panel);
}

Strassen::Strassen(Index block_rows, Index depth)
    : routines_(quarter_routines().value()), block_rows_(block_rows), depth_(depth) {
  const Index count = ceil_div(depth, most_chunk_depth);
  const auto start = [&](Index chunk) { return depth / depth_unit * chunk / count * depth_unit; };
  for (Index i = 0; i < count; ++i) chunks_.push_back({start(i), (start(i + 1) - start(i)) / 2});
}

Index Strassen::thread_bytes() const {
  return Index{sizeof(Memory)} + quarter_products * ceil_div(block_rows_, 2) * depth_ / 2 * size;
}

bool Strassen::is_balanced(const std::byte* row, float squares, float partner_squares) const {
  if (!is_comparable(squares, partner_squares, x_row_ratio)) return false;
  const float least_size = std::sqrt(squares / static_cast<float>(depth_)) / x_element_ratio;
  const auto [nonzero, large] = routines_.take_census(as<float>(row), depth_, least_size);
  return 3 * large > nonzero;
}

// Of an odd number of rows, the middle one is in both halves.
void Strassen::begin_block(std::byte* memory, std::span<const std::byte* const> rows) const {
  Memory& own = *as<Memory>(memory);
  const Index half_rows = ceil_div(std::ssize(rows), 2);
  own.takes_block = false;
  if (half_rows < RowTiles::least_rows) return;
  const RowTiles tiles(half_rows);
  for (Index tile = 0; tile < tiles.count; ++tile) {
    for (Index i = 0; i < tiles.height(tile); ++i) {
      const Index row = tiles.start(tile) + i;
      RowPair pair{as<float>(rows[row]), as<float>(rows.last(half_rows)[row])};
      for (const Chunk& chunk : chunks_) {
        float* to =
            own.left_factors(chunk, half_rows) + tiles.start(tile) * chunk.half + i * RowTiles::strand;
        routines_.write_left_factors({reinterpret_cast<std::byte*>(to), half_rows * chunk.half * size},
                                     tiles.height(tile) * RowTiles::strand * size, pair, chunk.half);
      }
      if (!is_balanced(rows[row], pair.upper_squares, pair.lower_squares) ||
          !is_balanced(rows.last(half_rows)[row], pair.lower_squares, pair.upper_squares))
        return;
    }
  }
  own.takes_block = true;
}

bool Strassen::takes_block(const std::byte* memory) { return as<Memory>(memory)->takes_block; }

void Strassen::multiply(std::byte* memory, const std::byte* panels, const Output& output,
                        const Region& region) const {
  Memory& own = *as<Memory>(memory);
  const Index rows = ceil_div(region.rows, 2), upper_rows = region.rows - rows;
  const Index panel_floats = depth_ * quarter_columns;
  auto& [t1, t2, t3] = own.differences;
  auto& [u, v] = own.partials;
  const auto partial = [rows](float* to) {
    return QuarterProduct::Destination{
        {{reinterpret_cast<std::byte*>(to), quarter_columns * size}}, {0, rows, 0, quarter_columns}, false};
  };

  for (const Chunk& chunk : chunks_) {
    const bool is_last = &chunk == &chunks_.back();
    const auto result = [&](bool is_lower, bool is_right) {
      return QuarterProduct::Destination{{output.tile, chunk.start > 0, is_last ? output.finish : Finish{}},
                                         {region.row + is_lower * upper_rows, is_lower ? rows : upper_rows,
                                          region.column + is_right * quarter_columns, quarter_columns},
                                         true};
    };
    const Index quarter = chunk.half * quarter_columns;
    const float *w11 = as<float>(panels) + chunk.start * quarter_columns, *w21 = w11 + quarter;
    const float *w12 = w11 + panel_floats, *w22 = w12 + quarter;
    // In the order of `write_left_factors`. Both t2 and u are overwritten once their first value is spent.
    const std::array<QuarterProduct, quarter_products> products{
        {{.right = w11, .to = partial(u), .meanwhile = {t1, w12, w11}},
         {.right = w21, .carried = u, .to = result(false, false), .meanwhile = {t2, w22, t1}},
         {.right = t2, .carried = u, .to = partial(u), .meanwhile = {t3, w22, w12}},
         {.right = t3, .carried = u, .to = partial(v), .meanwhile = {t2, w21, t2}},
         {.right = t2, .carried = v, .to = result(true, false)},
         {.right = t1, .kept = u, .carried = v, .to = result(true, true)},
         {.right = w22, .carried = u, .to = result(false, true)}}};
    const Ahead next{reinterpret_cast<const std::byte*>((is_last ? w22 : w21) + quarter), panel_floats * size,
                     2 * quarter * size};
    routines_.multiply(products, own.left_factors(chunk, rows), rows, chunk.half, next);
  }
}

}  // namespace stoker::kernels
