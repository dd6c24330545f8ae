#include <algorithm>
#include <array>
#include <bit>

#include "base/integer.h"
#include "cpu/combiner.h"
#include "cpu/copy.h"
#include "cpu/kernels.h"
#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

// The columns that are reduced together.
constexpr Index width = 256;
// Longer runs are halved, so that rounding errors grow with the logarithm of the length.
constexpr Index longest_run = 64;
// Lines that lie side by side are reduced this many at a time.
constexpr Index line_group = 8;
// Halving a shorter line would leave a vector's lanes idle.
constexpr Index short_line = 8;

struct alignas(cache_line) Row : std::array<std::byte, width * sizeof(double)> {};

void fold_pairwise(const Combiner& combiner, std::byte* row, Tile x, Index rows, Index columns) {
  if (rows <= longest_run) return combiner.fold(row, x, rows, columns);
  Row rest;  // NOLINT(*-member-init)
  const Index half = rows / 2;
  fold_pairwise(combiner, row, x, half, columns);
  fold_pairwise(combiner, rest.data(), x.from(half), rows - half, columns);
  combiner.combine({row, 0}, {row, 0}, {rest.data(), 0}, 1, columns);
}

// Folds each row of `x` onto its first `columns`.
void fold_rows(const Combiner& combiner, Tile to, Tile x, Index rows, Index length, Index columns) {
  const Index size = combiner.element_size();
  const Index whole = length / columns;
  if (whole == 1) {
    copy({to.data, to.stride, size}, {x.data, x.stride, size}, rows, columns, size);
  } else {
    for (Index row = 0; row < rows; ++row)
      fold_pairwise(combiner, to.row<std::byte>(row), {x.row<std::byte>(row), columns * size}, whole,
                    columns);
  }
  combiner.combine(to, to, {x.data + whole * columns * size, x.stride}, rows, length % columns);
}

// Reduces each row of `x` to one element. Rows are halved until they are short, and then become columns.
void reduce_lines(const Combiner& combiner, std::byte* result, Tile x, Index lines, Index length) {
  const Index size = combiner.element_size();
  if (length == 0) return combiner.clear(result, lines);
  std::array<Row, line_group> halved, turned;  // NOLINT(*-member-init)
  const bool is_short = length < 2 * short_line;
  const Index first_columns =
      is_short ? length : std::min<Index>(std::bit_floor<std::uint64_t>(length), width);
  const Index group = line_group * width / first_columns;
  for (Index first = 0; first < lines; first += group) {
    const Index count = std::min(group, lines - first);
    const Tile rows = is_short ? x.from(first) : Tile{halved[0].data(), first_columns * size};
    if (!is_short) fold_rows(combiner, rows, x.from(first), count, length, first_columns);
    Index columns = first_columns;
    for (; columns >= 2 * short_line; columns /= 2)
      combiner.combine(rows, rows, {rows.data + columns / 2 * size, rows.stride}, count, columns / 2);
    copy({turned[0].data(), count * size, size}, {rows.data, size, rows.stride}, columns, count, size);
    combiner.fold(result + first * size, {turned[0].data(), count * size}, columns, count);
  }
}

// Reduces positions `begin` to `end` of the result, from `length` rows of x.
void reduce_range(const Combiner& combiner, const Layout& layout, std::byte* result, std::byte* x,
                  Index length, Index begin, Index end) {
  const Index size = combiner.element_size();
  const Index inner = layout.dims[2];
  if (inner == 1 && layout.strides[1] == size) {
    const Tile lines{x + begin * layout.strides[0], layout.strides[0]};
    return reduce_lines(combiner, result + begin * size, lines, end - begin, length);
  }
  while (begin < end) {
    const Index column = begin % inner;
    const Index columns = std::min({width, inner - column, end - begin});
    const Tile rows{x + begin / inner * layout.strides[0] + column * size, layout.strides[1]};
    fold_pairwise(combiner, result + begin * size, rows, length, columns);
    begin += columns;
  }
}

// For a result too small to share out: each thread reduces a part of the axis.
Kernel make_split_reduce(const Layout& x, const Combiner& combiner, Index parts) {
  const Index count = x.dims[0] * x.dims[2];
  const Index part_bytes = round_up(count * x.element_size(), cache_line);
  const auto run = [=](const Call& call) {
    const Tile partial{call.shared_memory, part_bytes};
    parallel_for(call.threads, parts, x.elements(), [&](Index begin, Index end, int) {
      for (Index part = begin; part < end; ++part) {
        const Index start = x.dims[1] * part / parts;
        const Index length = x.dims[1] * (part + 1) / parts - start;
        reduce_range(combiner, x, partial.row<std::byte>(part), call.operands[0] + start * x.strides[1],
                     length, 0, count);
      }
    });
    combiner.fold(call.result, partial, parts, count);
  };
  return {run, parts * part_bytes};
}

}  // namespace

Kernel make_reduce(const Layout& x, scalar::Opcode combine, int threads) {
  const Combiner combiner(combine, x.type);
  const Index count = x.dims[0] * x.dims[2];
  const bool is_small = x.dims[0] < threads && x.dims[2] <= width * threads;
  if (is_small && x.dims[1] >= threads && x.elements() >= least_parallel_work) {
    return make_split_reduce(x, combiner, threads);
  }
  return {[=](const Call& call) {
    parallel_for(call.threads, count, x.elements(), [&](Index begin, Index end, int) {
      reduce_range(combiner, x, call.result, call.operands[0], x.dims[1], begin, end);
    });
  }};
}

Kernel make_cumulate(const Layout& result, const Layout& x, scalar::Opcode combine) {
  return {[=, combiner = Combiner(combine, x.type)](const Call& call) {
    const Index size = combiner.element_size();
    const Index pieces = ceil_div(x.dims[2], width);
    parallel_for(call.threads, x.dims[0] * pieces, x.elements(), [&](Index begin, Index end, int) {
      for (Index item = begin; item < end; ++item) {
        const Index column = item % pieces * width;
        const Index columns = std::min(width, x.dims[2] - column);
        const Tile to{call.result + item / pieces * result.strides[0] + column * size, result.strides[1]};
        const Tile from{call.operands[0] + item / pieces * x.strides[0] + column * size, x.strides[1]};
        combiner.cumulate(to, from, x.dims[1], columns);
      }
    });
  }};
}

}  // namespace stoker::kernels
