#include "ops/sampling.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <ranges>

#include "ops/convolution.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

using Filter = Resizing::Filter;
using Padding = GridSampling::Padding;

// A pixel along one axis, as an int64 within it, and its weight.
struct Tap {
  Edge index, weight;
  /// Null for always.
  Edge counts;
};
using Taps = std::vector<Tap>;

// One term for each choice of a tap on every spatial axis. `image` and the taps broadcast together, and each
// term has their shape and then the channels.
Edges weighted_pixels(Edge x, Edge image, const std::vector<Taps>& axes) {
  Taps corners{{cast(image, DataType::int64), number_like(axes.front().front().weight, 1)}};
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    Taps more;
    for (const Tap& corner : corners) {
      for (const Tap& tap : axes[axis])
        more.push_back({corner.index * dim_like(corner.index, size(x, 2 + axis)) + tap.index,
                        corner.weight * tap.weight});
    }
    corners = std::move(more);
  }
  const Edge pixels = flatten(move_axis(widen(x), 1, -1), 0, x->rank() - 1);
  Edges terms;
  for (const Tap& corner : corners)
    terms.push_back(take(pixels, corner.index, 0) * unsqueeze(cast(corner.weight, pixels->type), {-1}));
  return terms;
}

// Taps beyond the image read its edge with no weight. That may be a NaN, which a point that misses the image
// must not get.
template <class Combine = std::plus<>>
Edge sample(Edge x, Edge image, const std::vector<Taps>& axes, Combine combine = {}) {
  const Edge combined = *std::ranges::fold_left_first(weighted_pixels(x, image, axes), combine);
  if (!axes.front().front().counts) return combined;
  Edge meets = number(*x->graph, DataType::boolean, 1);
  for (const Taps& taps : axes)
    meets = meets & *std::ranges::fold_left_first(taps | std::views::transform(&Tap::counts),
                                                  [](Edge a, Edge b) { return a | b; });
  return keep_if(unsqueeze(meets, {-1}), combined);
}

Edge reflect(Edge pixel, const Dim& length, bool align_corners) {
  const Edge period = dim_like(pixel, align_corners ? max(2 * length - 2, 1) : 2 * length);
  pixel = floor_mod(pixel, period);
  return minimum(pixel, align_corners ? period - pixel : period - 1 - pixel);
}

Edge is_within(Edge pixel, const Dim& length) {
  return greater_equal(pixel, 0) & less(pixel, dim_like(pixel, length));
}

Taps filter_taps(Edge position, const Dim& length, const GridSampling& how) {
  const int count = how.filter == Filter::nearest ? 1 : how.filter == Filter::linear ? 2 : 4;
  if (how.padding == Padding::border) {
    const int margin = count == 4 ? 1 : 0;
    position = minimum(maximum(position, -margin), dim_like(position, length - 1 + margin));
  }
  const Edge whole = count == 1 ? round(position) : floor(position);
  Taps taps;
  for (int i = 0; i < count; ++i) {
    const int offset = count == 4 ? i - 1 : i;
    Edge pixel = whole + offset;
    // Far out, neighbouring pixels are the same float, so the distance is not taken from them.
    const Edge distance = abs(position - whole - offset);
    Edge weight = count == 1   ? number_like(position, 1)
                  : count == 2 ? 1 - distance
                               : cubic_weight(distance, -0.75);
    Edge counts;
    if (how.padding == Padding::zeros) counts = is_within(pixel, length);
    if (how.padding == Padding::reflection) pixel = reflect(pixel, length, how.align_corners);
    taps.push_back({clamp_index(pixel, length), counts ? keep_if(counts, weight) : weight, counts});
  }
  return taps;
}

// The bins of regions along one axis. Samples are laid out as [region, row, sample, column, sample].
struct BinAxis {
  Edge start, extent, bin;
  std::int64_t bins;
  Dim length;
  int sample_axis;

  Edge samples(const Dim& count) const {
    return cast(along(iota(*start->graph, count), sample_axis, 5), start->type);
  }
};

BinAxis bin_axis(Edge x, const Regions& regions, int axis) {
  expect_rank(x, 4, "the input");
  expect_rank(regions.boxes, 2, "the list of boxes");
  const std::int64_t bins = axis == 0 ? regions.rows : regions.columns;
  expect(bins > 0, "there are {} bins along an axis", bins);
  const auto coordinate = [&](int column) {
    return along(index_axis(widen(regions.boxes), 1, column), 0, 5);
  };
  const Edge start = coordinate(1 - axis);
  const Edge bin = cast(along(iota(*x->graph, bins), 1 + 2 * axis, 5), start->type);
  return {start, coordinate(3 - axis) - start, bin, bins, size(x, 2 + axis), 2 + 2 * axis};
}

Dim most_of(Edge counts) {
  const Edge most = reduce(Reduction::max, flatten(counts), {0});
  return size_from(cast(maximum(most, 1), DataType::int64), {1, shape::infinity});
}

// From [region, row, 1, column, 1, C].
Edge as_images(Edge pooled, DataType type) { return cast(move_axis(squeeze(pooled, {2, 4}), -1, 1), type); }

Edge largest_where(Edge is_used, Edge samples) {
  constexpr double lowest = -std::numeric_limits<double>::infinity();
  is_used = unsqueeze(is_used, {-1});
  return keep_if(reduce(Reduction::max, is_used, {2, 4}),
                 reduce(Reduction::max, keep_if(is_used, samples, lowest), {2, 4}));
}

}  // namespace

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
  return cast(move_axis(sample(x, image, axes), -1, 1), x->type);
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

Edge roi_align(Edge x, const Regions& regions, const RoiAlignment& how) {
  std::vector<Taps> axes;
  Edge is_used = number(*x->graph, DataType::boolean, 1);
  for (const BinAxis& axis : {bin_axis(x, regions, 0), bin_axis(x, regions, 1)}) {
    const Edge step =
        (how.half_pixel ? axis.extent : maximum(axis.extent, 1)) / static_cast<double>(axis.bins);
    const Edge count = how.samples > 0 ? number_like(step, static_cast<double>(how.samples)) : ceil(step);
    const Edge nth = axis.samples(how.samples > 0 ? how.samples : most_of(count));
    const Edge position =
        axis.start - (how.half_pixel ? 0.5 : 0) + axis.bin * step + (nth + 0.5) * step / count;
    const Edge counts =
        less(nth, count) & greater_equal(position, -1) & less_equal(position, dim_like(step, axis.length));
    axes.push_back(filter_taps(position, axis.length, {.padding = Padding::border}));
    for (Tap& tap : axes.back())
      tap = {tap.index, how.takes_maximum ? tap.weight : tap.weight / count, counts};
    is_used = is_used & less(nth, count);
  }
  const Edge image = along(regions.images, 0, 5);
  if (!how.takes_maximum) return as_images(sum(sample(x, image, axes), {2, 4}), x->type);
  return as_images(
      largest_where(is_used, sample(x, image, axes, [](Edge a, Edge b) { return maximum(a, b); })), x->type);
}

Edge roi_max_pool(Edge x, const Regions& regions) {
  Regions rounded = regions;
  rounded.boxes = sign(regions.boxes) * floor(abs(regions.boxes) + 0.5);
  std::vector<Taps> axes;
  Edge is_used = number(*x->graph, DataType::boolean, 1);
  for (const BinAxis& axis : {bin_axis(x, rounded, 0), bin_axis(x, rounded, 1)}) {
    const Edge step = maximum(axis.extent + 1, 1) / static_cast<double>(axis.bins);
    const Edge first = maximum(axis.start + floor(axis.bin * step), 0);
    const Edge end = minimum(axis.start + ceil((axis.bin + 1) * step), dim_like(step, axis.length));
    const Edge pixel = first + axis.samples(most_of(end - first));
    axes.push_back({{clamp_index(pixel, axis.length), number_like(pixel, 1)}});
    is_used = is_used & less(pixel, end);
  }
  return as_images(largest_where(is_used, weighted_pixels(x, along(regions.images, 0, 5), axes).front()),
                   x->type);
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
  Edge values = sample(reshape_axes(x, 0, 2, {images, size(x, 1) / groups}), image, axes);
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
