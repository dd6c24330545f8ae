#include "ops/indexing.h"

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

// The row-major position in `extents` of the coordinates along the last axis of `indices`, which is dropped.
Edge linear_index(Edge indices, const Dims& extents) {
  indices = cast(indices, DataType::int64);
  if (extents.size() == 1) return squeeze(indices, {-1});
  Edge position = zeros(*indices->graph, DataType::int64, sizes(indices, 0, indices->rank() - 1));
  Edge is_inside = number(*indices->graph, DataType::boolean, 1);
  for (int i = 0; i < std::ssize(extents); ++i) {
    const Edge extent = dim_like(indices, extents[i]);
    Edge coordinate = index_axis(indices, -1, i);
    coordinate = select(less(coordinate, 0), coordinate + extent, coordinate);
    is_inside = is_inside & greater_equal(coordinate, 0) & less(coordinate, extent);
    position = position * extent + coordinate;
  }
  // A bad coordinate must not pass for a good one in the next row.
  return select(is_inside, position, dim_like(position, shape::product(extents)));
}

int coordinate_count(Edge x, Edge indices) {
  const std::int64_t count = size(indices, -1).value();
  expect(count <= x->rank(), "points have {} coordinates in a tensor of rank {}", count, x->rank());
  return static_cast<int>(count);
}

// The corner of `x` that `indices` covers off the axis.
Edge covered_part(Edge x, Edge indices, int axis) {
  expect_rank(indices, x->rank(), "the tensor of indices");
  for (int other = 0; other < x->rank(); ++other) {
    if (other == axis) continue;
    require(*x->graph, less_equal(size(indices, other), size(x, other)),
            "the indices are larger than the data");
    x = slice_axis(x, other, 0, size(indices, other));
  }
  return x;
}

}  // namespace

Edge take(Edge x, Edge indices, int axis) {
  axis = axis_of(x, axis);
  if (indices->elements() == 1) {
    if (const auto index = known_dims(indices)) {
      return reshape_axes(index_axis(x, axis, index->front()), axis, axis, indices->shape);
    }
  }
  return unflatten(gather(x, along(indices, axis, x->rank()), axis), axis, indices->shape);
}

Edge take_along(Edge x, Edge indices, int axis) {
  return gather(covered_part(x, indices, axis_of(x, axis)), indices, axis);
}

Edge take_points(Edge x, Edge indices, int batch) {
  const int end = batch + coordinate_count(x, indices);
  const Edge position = linear_index(indices, sizes(x, batch, end));
  const Edge list = reshape_axes(flatten(position, batch, position->rank()), batch + 1, batch + 1,
                                 Dims(x->rank() - end, 1));
  return unflatten(gather(flatten(x, batch, end), list, batch), batch,
                   sizes(position, batch, position->rank()));
}

Edge put_along(Edge x, Edge indices, Edge updates, int axis, std::optional<Reduction> reduction) {
  axis = axis_of(x, axis);
  const Edge part = covered_part(x, indices, axis);
  updates = require_shape(updates, indices->shape, "the updates must have the shape of the indices");
  const Edge written = scatter(part, indices, updates, axis, reduction);
  if (part->shape == x->shape) return written;

  Dims margins;
  Edge is_covered = number(*x->graph, DataType::boolean, 1);
  for (int other = 0; other < x->rank(); ++other) {
    margins.push_back(size(x, other) - size(part, other));
    if (margins.back() == 0) continue;
    is_covered = is_covered & less(positions(x, other), dim_value(*x->graph, size(part, other)));
  }
  return select(is_covered, pad(written, Dims(x->rank(), 0), margins, number_like(x, 0)), x);
}

Edge put_points(Edge x, Edge indices, Edge updates, std::optional<Reduction> reduction) {
  const int end = coordinate_count(x, indices);
  const Edge position = linear_index(indices, sizes(x, 0, end));
  updates = require_shape(updates, join(position->shape, sizes(x, end, x->rank())),
                          "the updates do not fit the indices and the data");
  const Edge rows = flatten(x, 0, end);
  const Edge list = along(position, 0, rows->rank());
  return reshape(scatter(rows, list, flatten(updates, 0, position->rank()), 0, reduction), x->shape);
}

Edge one_hot(Edge indices, const Dim& depth, int axis) {
  const Edge index = unsqueeze(cast(indices, DataType::int64), {axis});
  const Edge wrapped = select(less(index, 0), index + dim_like(index, depth), index);
  return equal(wrapped, along(iota(*index->graph, depth), axis, index->rank()));
}

Edge reverse_sequences(Edge x, Edge lengths, int time_axis, int batch_axis) {
  const Edge time = positions(x, time_axis);
  const Edge length = along(cast(lengths, DataType::int64), batch_axis, x->rank());
  return gather(x, select(less(time, length), length - 1 - time, time), time_axis);
}

}  // namespace stoker::ops
