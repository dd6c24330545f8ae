#include "ops/convolution.h"

#include <ranges>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

// Sums [outer, taps * windows, inner] into [outer, length, inner]. Each pixel gathers from the windows that
// cover it, so that none waits for another's update.
Edge fold_axis(Edge x, const Sweep& sweep, const Dim& length) {
  Graph& graph = *x->graph;
  const Dim windows = sweep.count(length);
  const Dim overlap = min(windows, ceil_div(Dim(sweep.extent()), Dim(sweep.stride)));
  const Edge last = dim_value(graph, windows - 1);
  const Edge pixel = along(iota(graph, length), 1, 2) + dim_value(graph, sweep.before);
  // [candidates, length]: the nearest windows or, where that makes fewer, all the taps.
  Edge tap, window;
  if (sweep.size < overlap.hint()) {
    tap = along(iota(graph, sweep.size), 0, 2);
    window = (pixel - tap * sweep.dilation) / sweep.stride;
  } else {
    window = minimum(pixel / sweep.stride, last) - along(iota(graph, overlap), 0, 2);
    tap = (pixel - window * sweep.stride) / sweep.dilation;
  }
  const Edge covers = equal(window * sweep.stride + tap * sweep.dilation, pixel) & greater_equal(window, 0) &
                      less_equal(window, last) & less(tap, sweep.size);
  const Edge terms = take(x, keep_if(covers, tap * dim_value(graph, windows) + window), 1);
  const Reduction reduction = x->type == DataType::boolean ? Reduction::max : Reduction::sum;
  return squeeze(reduce(reduction, keep_if(unsqueeze(covers, {2}), terms), {1}), {1});
}

void check_ranks(Edge x, Edge weights, const Sweeps& sweeps, std::int64_t groups) {
  expect_rank(x, static_cast<int>(sweeps.size()) + 2, "the input");
  expect_rank(weights, x->rank(), "the tensor of weights");
  expect(groups > 0, "there are {} groups", groups);
}

Edge convolve_channels_last(Edge x, Edge weights, const Sweeps& sweeps, std::int64_t groups) {
  const std::vector<ir::Sliding> axes = settle_padding(x, 1, sweeps, number_like(x, 0));
  return conv(x, weights, axes, groups);
}

Edge finish(Edge channels_last, Edge bias) {
  return move_axis(bias ? channels_last + bias : channels_last, -1, 1);
}

// Splits an axis of taps in two: the taps that make one output, last first, and that output's phase.
Edge split_phases(Edge weights, int axis, const Sweep& sweep) {
  if (sweep.stride > 1 && sweep.dilation > 1) {
    const Edge spaced = pad_axis(unsqueeze(weights, {axis + 1}), axis + 1, 0, sweep.dilation - 1);
    weights = slice_axis(flatten(spaced, axis, axis + 2), axis, 0, sweep.extent());
  }
  const Dim taps = ceil_div(size(weights, axis), sweep.stride);
  return flip(unflatten(pad_axis_to(weights, axis, taps * sweep.stride), axis, {taps, sweep.stride}), axis);
}

// From [C, O / groups, taps...] to [groups * phases * O / groups, taps of a phase..., C / groups].
Edge subpixel_weights(Edge weights, const Sweeps& sweeps, std::int64_t groups) {
  const int spatial = static_cast<int>(sweeps.size());
  weights = unflatten(weights, 0, {groups, size(weights, 0) / groups});
  for (int i = 0; i < spatial; ++i) weights = split_phases(weights, 3 + 2 * i, sweeps[i]);
  Axes order{0};
  for (int i = 0; i < spatial; ++i) order.push_back(4 + 2 * i);
  order.push_back(2);
  for (int i = 0; i < spatial; ++i) order.push_back(3 + 2 * i);
  order.push_back(1);
  return flatten(transpose(weights, order), 0, spatial + 2);
}

// From [N, positions..., groups * phases * O / groups] to [N, positions * phase..., O].
Edge interleave_phases(Edge y, const Sweeps& sweeps, std::int64_t groups, const Dim& group_outputs) {
  const int spatial = static_cast<int>(sweeps.size());
  Dims parts{groups}, shape{size(y, 0)};
  Axes order{0};
  for (int i = 0; i < spatial; ++i) {
    parts.emplace_back(sweeps[i].stride);
    shape.push_back(size(y, 1 + i) * sweeps[i].stride);
    order.insert(order.end(), {1 + i, spatial + 2 + i});
  }
  order.insert(order.end(), {spatial + 1, 2 * spatial + 2});
  return reshape(transpose(unflatten(y, -1, join(parts, {group_outputs})), order),
                 join(shape, {group_outputs * groups}));
}

}  // namespace

Edge convolve(Edge x, Edge weights, Edge bias, const Sweeps& sweeps, std::int64_t groups) {
  check_ranks(x, weights, sweeps, groups);
  return finish(convolve_channels_last(move_axis(x, 1, -1), move_axis(weights, 1, -1), sweeps, groups), bias);
}

// Output i * stride + phase is the sum over t of x[i - t] * weights[t * stride + phase]. So one plain
// convolution gives every phase as further channels, and multiplies no inserted zeros.
Edge convolve_transposed(Edge x, Edge weights, Edge bias, const Sweeps& sweeps, std::int64_t groups) {
  check_ranks(x, weights, sweeps, groups);
  const Edge kernel = subpixel_weights(weights, sweeps, groups);
  Sweeps plain;
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    const Sweep& sweep = sweeps[i];
    Sweep phase{.size = size(kernel, 1 + i).value(), .dilation = sweep.stride == 1 ? sweep.dilation : 1};
    phase.before = phase.extent() - 1 - sweep.before / sweep.stride;
    phase.after = (sweep.extent() - 1 - sweep.after) / sweep.stride;
    plain.push_back(phase);
  }
  Edge y = convolve_channels_last(move_axis(x, 1, -1), kernel, plain, groups);
  y = interleave_phases(y, sweeps, groups, size(weights, 1));
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    const Sweep& sweep = sweeps[i];
    const Dim length = (size(x, 2 + i) - 1) * sweep.stride + sweep.extent() - sweep.before - sweep.after;
    y = slice_axis(y, 1 + i, sweep.before % sweep.stride, length);
  }
  return finish(y, bias);
}

Edge fold_windows(Edge x, const Dims& extents, const Sweeps& sweeps) {
  expect_rank(x, 3, "the input");
  expect(extents.size() == sweeps.size(), "the image and its blocks differ in rank");
  Dims taps, windows;
  for (const auto& [sweep, extent] : std::views::zip(sweeps, extents)) {
    taps.emplace_back(sweep.size);
    windows.push_back(sweep.count(extent));
  }
  const Dims planes{size(x, 0), size(x, 1) / shape::product(taps)};
  Edge image = widen(x);
  for (std::size_t i = 0; i < sweeps.size(); ++i) {
    const Dim outer = shape::product(planes);
    const Dim between =
        shape::product(std::span(taps).subspan(i + 1)) * shape::product(std::span(extents).first(i));
    const Dim inner = shape::product(std::span(windows).subspan(i + 1));
    image = transpose(reshape(image, {outer, taps[i], between, windows[i], inner}), {0, 2, 1, 3, 4});
    image = fold_axis(reshape(image, {outer * between, taps[i] * windows[i], inner}), sweeps[i], extents[i]);
  }
  return cast(reshape(image, join(planes, extents)), x->type);
}

}  // namespace stoker::ops
