#include "ops/resize.h"

#include <array>
#include <cmath>
#include <utility>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

using ops::ResizedAxis;
using ops::Resizing;

// One element as an fp64 scalar, and as a plain constant if it is known.
Edge real_element(Edge vector, std::size_t index) {
  const Edge x = ops::element(vector, static_cast<std::int64_t>(index));
  const auto known = ops::known_reals(x);
  return known ? number(*x->graph, DataType::fp64, known->front()) : cast(x, DataType::fp64);
}

Edge non_empty(Edge x) { return x && x->elements() != 0 ? x : Edge(); }

Resizing::Filter filter(Call& in) {
  using enum Resizing::Filter;
  return in.choice<Resizing::Filter>("mode", {{"nearest", nearest}, {"linear", linear}, {"cubic", cubic}});
}

Resizing resizing(Call& in) {
  using enum Resizing::Mapping;
  using enum Resizing::Rounding;
  return {
      .filter = filter(in),
      .mapping = in.choice<Resizing::Mapping>("coordinate_transformation_mode",
                                              {{"half_pixel", half_pixel},
                                               {"half_pixel_symmetric", half_pixel_symmetric},
                                               {"pytorch_half_pixel", pytorch_half_pixel},
                                               {"align_corners", align_corners},
                                               {"asymmetric", asymmetric},
                                               {"tf_half_pixel_for_nn", tf_half_pixel},
                                               {"tf_crop_and_resize", crop}}),
      .rounding = in.choice<Resizing::Rounding>(
          "nearest_mode",
          {{"round_prefer_floor", half_down}, {"round_prefer_ceil", half_up}, {"floor", down}, {"ceil", up}}),
      .cubic_coefficient = in.real("cubic_coeff_a", -0.75),
      .antialias = in.flag("antialias"),
      .exclude_outside = in.flag("exclude_outside"),
      .outside_value = in.real("extrapolation_value", 0),
  };
}

// What a scale was before fp32 rounded it, so that 10 times 0.7 is 7: the first convergent that rounds to it.
std::pair<std::int64_t, std::int64_t> intended_fraction(float scale) {
  std::int64_t numerator = 1, denominator = 0, last_numerator = 0, last_denominator = 1;
  for (double rest = scale;; rest = 1 / (rest - std::floor(rest))) {
    const auto whole = static_cast<std::int64_t>(rest);
    last_numerator = std::exchange(numerator, whole * numerator + last_numerator);
    last_denominator = std::exchange(denominator, whole * denominator + last_denominator);
    if (static_cast<float>(static_cast<double>(numerator) / static_cast<double>(denominator)) == scale)
      return {numerator, denominator};
  }
}

ResizedAxis by_scale(Edge x, int axis, Edge scale) {
  const Dim source = ops::size(x, axis);
  const std::optional<double> known = uniform_value(scale);
  if (!known)
    return {axis, ops::size_from(cast(ops::dim_like(scale, source) * scale, DataType::fp32), {}), scale};
  constexpr double limit = 1 << 30;
  expect(*known > 1 / limit && *known < limit, "a scale must be positive, and within 2^30 times of 1, not {}",
         *known);
  const auto [numerator, denominator] = intended_fraction(static_cast<float>(*known));
  return {axis, source * numerator / denominator, scale};
}

std::vector<ResizedAxis> by_scales(Edge x, const Axes& axes, Edge scales) {
  expect(scales->elements() == std::ssize(axes), "there must be a scale for each of {} axes", axes.size());
  std::vector<ResizedAxis> result;
  for (const int axis : axes) result.push_back(by_scale(x, axis, real_element(scales, result.size())));
  return result;
}

std::vector<ResizedAxis> by_sizes(Call& in, const Axes& axes, const Dims& lengths) {
  expect(lengths.size() == axes.size(), "there must be a size for each of {} axes", axes.size());
  std::vector<ResizedAxis> result;
  for (const int axis : axes) result.push_back({axis, lengths[result.size()]});
  const auto policy =
      in.choice<int>("keep_aspect_ratio_policy", {{"stretch", 0}, {"not_larger", -1}, {"not_smaller", 1}});
  if (policy == 0 || axes.empty()) return result;

  // The one scale of all axes is to / from.
  const Edge x = in.input(0);
  Dim to = lengths.front(), from = ops::size(x, axes.front());
  for (const ResizedAxis& other : result) {
    const Dim wins = less(0, policy * (other.length * from - to * ops::size(x, other.axis)));
    to = select(wins, other.length, to);
    from = select(wins, ops::size(x, other.axis), from);
  }
  for (ResizedAxis& each : result) {
    const Dim length = (2 * to * ops::size(x, each.axis) + from) / (2 * from);
    // The quotient's own bound is far too high to plan memory by.
    each.length = policy < 0 ? min(length, each.length) : length;
    each.scale =
        cast(dim_value(in.graph(), to), DataType::fp64) / cast(dim_value(in.graph(), from), DataType::fp64);
  }
  return result;
}

Edge upsample(Call& in) {
  const Edge x = in.input(0);
  std::vector<ResizedAxis> axes;
  for (const double scale : in.reals("scales")) {
    axes.push_back(by_scale(x, static_cast<int>(axes.size()), number(in.graph(), DataType::fp64, scale)));
  }
  if (axes.empty()) axes = by_scales(x, ops::axis_range(0, x->rank()), in.input(1));
  return ops::resize(x, axes,
                     {filter(in), Resizing::Mapping::asymmetric, Resizing::Rounding::up_if_shrinking});
}

Edge resize(Call& in) {
  if (in.opset() < 11) return upsample(in);
  const Edge x = in.input(0);
  const Axes axes =
      in.has("axes") ? ops::normalize_axes(in.integers("axes"), x->rank()) : ops::axis_range(0, x->rank());
  const Edge sizes = non_empty(in.optional_input(3));
  std::vector<ResizedAxis> resized =
      sizes ? by_sizes(in, axes, ops::extents_from(sizes)) : by_scales(x, axes, in.input(2));
  const Resizing how = resizing(in);
  const bool maps_ends =
      how.mapping == Resizing::Mapping::align_corners || how.mapping == Resizing::Mapping::crop;
  // Without a scale, the last pixel is the end. With one, the end lies where the unrounded length puts it.
  if (maps_ends && in.follows_onnxruntime()) {
    for (ResizedAxis& each : resized) each.scale = {};
  }
  for (std::size_t i = 0; how.mapping == Resizing::Mapping::crop && i < axes.size(); ++i) {
    const Edge region = non_empty(in.optional_input(1));
    resized[i].start = region ? real_element(region, i) : number(in.graph(), DataType::fp64, 0);
    resized[i].end = region ? real_element(region, axes.size() + i) : number(in.graph(), DataType::fp64, 1);
  }
  return ops::resize(x, resized, how);
}

constexpr auto table = std::to_array<Operator>({
    {"Resize", 10, resize},
    {"Upsample", 7, upsample},
});

}  // namespace

Table resize_operators() { return table; }

}  // namespace stoker::onnx
