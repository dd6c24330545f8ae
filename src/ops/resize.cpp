#include "ops/resize.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {
namespace {

using Filter = Resizing::Filter;
using Mapping = Resizing::Mapping;
using Rounding = Resizing::Rounding;

Edge real(Graph& graph, const Dim& value) { return cast(dim_value(graph, value), DataType::fp64); }

// A single pixel lies at the first corner.
Edge corner_scale(Edge x, const ResizedAxis& to) {
  const Edge gaps = real(*x->graph, to.length - 1);
  return keep_if(greater(gaps, 0), gaps / real(*x->graph, size(x, to.axis) - 1),
                 std::numeric_limits<double>::infinity());
}

// Where each position of the result lies in the source. Dividing last keeps exact ties exact.
Edge source_positions(Edge x, const ResizedAxis& to, const Resizing& how) {
  Graph& graph = *x->graph;
  const Edge i = cast(iota(graph, to.length), DataType::fp64);
  const Edge source = real(graph, size(x, to.axis));
  const Edge length = real(graph, to.length);
  const Edge unrounded = to.scale ? source * to.scale : length;
  const auto unscale = [&](Edge position) {
    if (!to.scale) return position * source / length;
    // A scale was rounded to fp32, so only in fp32 does it give whole numbers again.
    return how.filter == Filter::nearest ? cast(cast(position / to.scale, DataType::fp32), DataType::fp64)
                                         : position / to.scale;
  };
  switch (how.mapping) {
    case Mapping::half_pixel_at_corner_scale:
    case Mapping::half_pixel: return unscale(i + 0.5) - 0.5;
    case Mapping::half_pixel_symmetric: return source / 2 * (1 - length / unrounded) + unscale(i + 0.5) - 0.5;
    case Mapping::pytorch_half_pixel: return keep_if(greater(length, 1), unscale(i + 0.5) - 0.5);
    case Mapping::align_corners: return keep_if(greater(length, 1), i * (source - 1) / (unrounded - 1));
    case Mapping::asymmetric: return unscale(i);
    case Mapping::tf_half_pixel: return unscale(i + 0.5);
    case Mapping::crop: break;
  }
  const Edge span = (to.end - to.start) * (source - 1);
  return to.start * (source - 1) + select(greater(length, 1), i * span / (unrounded - 1), span / 2);
}

Edge round_position(Edge position, const ResizedAxis& to, Rounding rounding) {
  switch (rounding) {
    case Rounding::half_down: return ceil(position - 0.5);
    case Rounding::half_up: return floor(position + 0.5);
    case Rounding::down: return floor(position);
    case Rounding::up_if_shrinking: return select(less(to.scale, 1), ceil(position), floor(position));
    case Rounding::up: break;
  }
  return ceil(position);
}

bool repeats_elements(const Resizing& how) {
  if (how.filter != Filter::nearest) return false;
  if (how.mapping == Mapping::asymmetric)
    return how.rounding == Rounding::down || how.rounding == Rounding::up_if_shrinking;
  return how.mapping <= Mapping::pytorch_half_pixel && how.rounding <= Rounding::half_up;
}

// Pictures of any size are brought to a fixed one far more often from above than from below.
bool grows(Edge x, const ResizedAxis& to) {
  const Dim source = size(x, to.axis);
  return to.length.hint() > source.hint() &&
         (!to.length.is_constant() || source.bounds().max != shape::infinity);
}

// How many pixels an antialiasing filter takes on either side.
Dim widened_reach(const Dim& source, const ResizedAxis& to, std::int64_t support, Mapping mapping) {
  constexpr double least_scale = 1e-9;
  if (const double scale = to.scale ? uniform_value(to.scale).value_or(0) : 0; scale > least_scale)
    return static_cast<std::int64_t>(std::ceil(static_cast<double>(support) / std::min(scale, 1.0)));
  const Dim gaps = max(to.length - (mapping == Mapping::half_pixel_at_corner_scale ? 1 : 0), 1);
  // A given scale may be a little less than that of the lengths.
  return max(ceil_div(source * support, gaps) + (to.scale ? 1 : 0), support);
}

Edge interpolate(Edge x, Edge position, const ResizedAxis& to, const Resizing& how) {
  Graph& graph = *x->graph;
  const Dim source = size(x, to.axis);
  const std::int64_t support = how.filter == Filter::linear ? 1 : 2;
  Dim reach = support;
  Edge narrowing = number_like(position, 1);
  if (how.antialias) {
    narrowing = minimum(to.scale ? to.scale : real(graph, to.length) / real(graph, source), 1);
    reach = widened_reach(source, to, support, how.mapping);
  }

  // These are [length, taps].
  const Edge offsets = cast(iota(graph, 2 * reach), DataType::fp64) - real(graph, reach - 1);
  const Edge taps = unsqueeze(floor(position), {1}) + offsets;
  const Edge distance = abs(taps - unsqueeze(position, {1})) * narrowing;
  Edge weights =
      how.filter == Filter::linear ? maximum(1 - distance, 0) : cubic_weight(distance, how.cubic_coefficient);
  if (how.exclude_outside)
    weights = keep_if(greater_equal(taps, 0) & less(taps, real(graph, source)), weights);
  if (how.exclude_outside || how.antialias) weights = weights / sum(weights, {1});
  // A spare tap reads the nearest pixel, since even with no weight it would bring in a NaN from further off.
  const Edge indices = clamp_index(
      how.antialias ? select(equal(weights, 0), unsqueeze(round(position), {1}), taps) : taps, source);
  const DataType type = is_float(x->type) ? x->type : size_of(x->type) < 4 ? DataType::fp32 : DataType::fp64;
  weights = cast(weights, type);
  // Integers are converted before the gathers, unless those skip most of them.
  if (how.antialias || grows(x, to)) x = cast(x, type);

  if (constexpr std::int64_t short_reach = 16; !reach.is_constant() || reach.value() > short_reach) {
    const Edge spread = reshape(weights, join(weights->shape, Dims(x->rank() - to.axis - 1, 1)));
    return squeeze(sum(cast(take(x, indices, to.axis), type) * spread, {to.axis + 1}), {to.axis + 1});
  }
  // A few gathers of the result's own shape fuse into one elementwise kernel.
  Edge total;
  for (std::int64_t tap = 0; tap < 2 * reach.value(); ++tap) {
    const auto column = [&](Edge table) { return along(index_axis(table, 1, tap), to.axis, x->rank()); };
    const Edge term = cast(gather(x, column(indices), to.axis), type) * column(weights);
    total = total ? total + term : term;
  }
  return total;
}

// The axes that shrink, from the outermost, and then those that grow, from the innermost. So the last axis,
// whose taps are not whole rows, is resized where the tensor is smallest.
std::vector<ResizedAxis> cheapest_first(Edge x, std::vector<ResizedAxis> axes) {
  std::ranges::reverse(std::ranges::stable_partition(axes, std::not_fn(std::bind_front(grows, x))));
  return axes;
}

}  // namespace

Edge resize(Edge x, const std::vector<ResizedAxis>& axes, const Resizing& how) {
  const DataType type = x->type;
  Edge is_outside;
  for (ResizedAxis to : cheapest_first(x, axes)) {
    const std::optional<std::int64_t> factor = whole_factor(x, to);
    const bool is_cropped =
        how.mapping == Mapping::crop && (uniform_value(to.start) != 0 || uniform_value(to.end) != 1);
    if (factor == 1 && !is_cropped) continue;
    if (factor && repeats_elements(how)) {
      x = repeat_each(x, to.axis, *factor);
      continue;
    }
    if (how.mapping == Mapping::half_pixel_at_corner_scale) to.scale = corner_scale(x, to);
    const Edge position = source_positions(x, to, how);
    if (is_cropped) {
      const Edge last = real(*x->graph, size(x, to.axis) - 1);
      const Edge is_beyond = along(less(position, 0) | greater(position, last), to.axis, x->rank());
      is_outside = is_outside ? is_outside | is_beyond : is_beyond;
    }
    x = how.filter == Filter::nearest
            ? take(x, clamp_index(round_position(position, to, how.rounding), size(x, to.axis)), to.axis)
            : interpolate(x, position, to, how);
  }
  return round_to(is_outside ? keep_if(~is_outside, x, how.outside_value) : x, type);
}

Edge clamp_index(Edge position, const Dim& length) {
  const Edge index = cast(position, DataType::int64);
  return maximum(minimum(index, dim_like(index, length - 1)), 0);
}

Edge cubic_weight(Edge distance, double coefficient) {
  const Edge near = (distance * (coefficient + 2) - (coefficient + 3)) * distance * distance + 1;
  const Edge far = (((distance - 5) * distance + 8) * distance - 4) * coefficient;
  return select(less_equal(distance, 1), near, keep_if(less(distance, 2), far));
}

std::optional<std::int64_t> whole_factor(Edge x, const ResizedAxis& to) {
  const Dim& source = size(x, to.axis);
  const std::int64_t factor = to.length.hint() / std::max<std::int64_t>(source.hint(), 1);
  if (to.length != source * factor) return std::nullopt;
  if (to.scale && uniform_value(to.scale) != static_cast<double>(factor)) return std::nullopt;
  return factor;
}

}  // namespace stoker::ops
