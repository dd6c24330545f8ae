#include "ops/selection.h"

#include <utility>

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

// A vector with values[i] at permutation[i].
Edge permute(Edge values, Edge permutation) { return scatter(values, permutation, values, 0); }

// The stable order of a matrix's rows, by sorting on each column from the last.
Edge sort_rows(Edge rows) {
  const auto by_column = [&](Region& region, const Dim& step, const Edges& order) {
    const Edge column = flatten(slice_axis(region.capture(rows), 1, size(rows, 1) - 1 - step, 1));
    return Edges{take(order[0], sort(take(column, order[0], 0), 0, false), 0)};
  };
  return repeat(*rows->graph, size(rows, 1), {iota(*rows->graph, size(rows, 0))}, by_column).front();
}

// In int32 where that is wide enough, which halves the traffic of every pass.
Edge narrow_true_positions(Edge mask) {
  expect_rank(mask, 1, "the mask");
  const std::int64_t most = size(mask, 0).bounds().max;
  const DataType type = std::in_range<std::int32_t>(most) ? DataType::int32 : DataType::int64;
  const Edge ones = cast(mask, type);
  const Edge total = sum(ones, {0});
  const Edge so_far = cumulate(Reduction::sum, ones, 0);
  const Edge position = cast(positions(mask, 0), type);
  // The false elements go behind the true ones, so that no two share a place.
  const Edge partitioned = permute(position, select(mask, so_far - 1, total + (position - so_far)));
  return slice_axis(partitioned, 0, 0, size_from(cast(total, DataType::int64), {0, most}));
}

}  // namespace

Edge top_positions(Edge x, int axis, const Dim& count, bool largest) {
  require(*x->graph, less_equal(0, count) * less_equal(count, size(x, axis)),
          "k must be from 0 to the size of the axis");
  if (count == 1 && largest) return arg_reduce(Reduction::max, x, axis);
  return slice_axis(sort(x, axis, largest), axis, 0, count);
}

Edge true_positions(Edge mask) { return cast(narrow_true_positions(mask), DataType::int64); }

Edge nonzero(Edge x) {
  Edge position = unsqueeze(narrow_true_positions(flatten(cast(x, DataType::boolean))), {0});
  if (x->rank() == 0) return cast(slice_axis(position, 0, 0, 0), DataType::int64);
  Edges coordinates(x->rank());
  for (int axis = x->rank() - 1; axis > 0; --axis) {
    const Edge length = dim_like(position, size(x, axis)), outer = position / length;
    coordinates[axis] = cast(std::exchange(position, outer) - outer * length, DataType::int64);
  }
  coordinates[0] = cast(position, DataType::int64);
  return concat(coordinates, 0);
}

Edge repeated_positions(Edge counts, const Dim& total) {
  // A run begins where the one before it ends.
  const Edge ends = minimum(cumulate(Reduction::sum, counts, 0), dim_like(counts, total));
  const Edge marks = scatter(zeros(*counts->graph, counts->type, {total + 1}), ends, number_like(counts, 1),
                             0, Reduction::sum);
  return cumulate(Reduction::sum, slice_axis(marks, 0, 0, total), 0);
}

Groups group_neighbours(Edge x, int axis, Nans nans) {
  const Dim count = size(x, axis);
  const Edge rows = flatten(move_axis(x, axis, 0), 1, x->rank());
  const Edge previous = slice_axis(pad_axis(rows, 0, 1, 0), 0, 0, count);
  Edge is_same = equal(rows, previous);
  if (nans == Nans::equal) is_same = is_same | (is_nan(rows) & is_nan(previous));
  const Edge is_start = ~flatten(reduce(Reduction::min, is_same, {1})) | equal(iota(*x->graph, count), 0);

  const Edge starts = true_positions(is_start);
  const Edge ends =
      slice_axis(concat(Edges{starts, as_vector(*x->graph, {count})}, 0), 0, 1, size(starts, 0));
  return {starts, ends - starts, cumulate(Reduction::sum, cast(is_start, DataType::int64), 0) - 1};
}

Groups group_equal(Edge x, int axis, bool sorted, Nans nans) {
  const Edge rows = flatten(move_axis(x, axis, 0), 1, x->rank());
  const Edge order = sort_rows(rows);
  const Groups runs = group_neighbours(take(rows, order, 0), 0, nans);
  const Groups groups{take(order, runs.firsts, 0), runs.counts, permute(runs.membership, order)};
  if (sorted) return groups;
  const Edge by_first = sort(groups.firsts, 0, false);
  return {take(groups.firsts, by_first, 0), take(groups.counts, by_first, 0),
          take(permute(positions(by_first, 0), by_first), groups.membership, 0)};
}

}  // namespace stoker::ops
