#include "ops/sampling.h"

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {

Edge grid_sample(Edge x, Edge grid, const GridSampling& how) {
  const int spatial = x->rank() - 2;
  expect(spatial >= 1 && spatial <= 4, "the input has {} spatial axes", spatial);
  grid = require_shape(widen(grid), join(join({size(x, 0)}, sizes(grid, 1, spatial + 1)), {spatial}),
                       "the grid does not fit the input");
  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    const Edge doubled = index_axis(grid, -1, spatial - 1 - axis) + 1;
    const Edge length = dim_like(grid, size(x, 2 + axis));
    const Edge position = how.align_corners ? doubled / 2 * (length - 1) : (doubled * length - 1) / 2;
    axes.push_back(filter_taps(position, size(x, 2 + axis), how));
  }
  const Edge image = along(iota(*x->graph, size(x, 0)), 0, spatial + 1);
  return cast(move_axis(read_taps(x, image, axes), -1, 1), x->type);
}

Edge affine_grid(Edge theta, const Dims& spatial, bool align_corners) {
  const int rank = static_cast<int>(spatial.size());
  expect_rank(theta, 3, "theta");
  const Edge precise = cast(theta, DataType::fp64);
  const auto column = [&](int index) {
    return reshape_axes(index_axis(precise, 2, index), 1, 1, Dims(rank, 1));
  };
  Edge grid = column(rank);
  for (int axis = 0; axis < rank; ++axis) {
    const Edge i = cast(along(iota(*theta->graph, spatial[axis]), 1 + axis, rank + 2), DataType::fp64);
    const Edge doubled = align_corners ? i * 2 / dim_like(i, max(spatial[axis] - 1, 1))
                                       : (i * 2 + 1) / dim_like(i, spatial[axis]);
    grid = grid + (doubled - 1) * column(rank - 1 - axis);
  }
  return cast(grid, theta->type);
}

Edge deformed_taps(Edge x, Edge offsets, Edge mask, const Sweeps& sweeps, std::int64_t groups) {
  const int spatial = static_cast<int>(sweeps.size());
  expect(groups > 0 && spatial >= 1 && spatial <= 4, "there are {} groups of offsets over {} axes", groups,
         spatial);
  Dims kernel, result;
  for (const Sweep& sweep : sweeps) {
    result.push_back(sweep.count(size(x, 2 + std::ssize(kernel))));
    kernel.emplace_back(sweep.size);
  }
  // Each group of channels is sampled as an image of its own, at [image, taps..., result...].
  const Dim images = size(x, 0) * groups;
  const Dims layout = join(join({images}, kernel), result);
  offsets = reshape(widen(offsets), join(join(join({images}, kernel), {spatial}), result));
  std::vector<Taps> axes;
  for (int axis = 0; axis < spatial; ++axis) {
    Dims shape(layout.size(), 1);
    shape[1 + axis] = kernel[axis];
    shape[1 + spatial + axis] = result[axis];
    const Edge regular =
        reshape(transpose_matrix(tap_positions(*x->graph, sweeps[axis], size(x, 2 + axis))), shape);
    const Edge position = cast(regular - dim_like(regular, sweeps[axis].before), offsets->type) +
                          index_axis(offsets, 1 + spatial, axis);
    axes.push_back(filter_taps(position, size(x, 2 + axis), {}));
  }
  const Edge image = along(iota(*x->graph, images), 0, 1 + 2 * spatial);
  Edge values = read_taps(reshape_axes(x, 0, 2, {images, size(x, 1) / groups}), image, axes);
  if (mask) values = values * reshape(widen(mask), join(layout, {1}));
  return reshape(cast(move_axis(values, -1, 1), x->type),
                 join({size(x, 0), size(x, 1) * shape::product(kernel)}, result));
}

Edge convolve_deformed(Edge taps, Edge weights, Edge bias, std::int64_t groups) {
  const int spatial = taps->rank() - 2;
  const Edge pointwise = reshape_axes(flatten(weights, 1, weights->rank()), 2, 2, Dims(spatial, 1));
  return convolve(taps, pointwise, bias, Sweeps(spatial), groups);
}

}  // namespace stoker::ops
