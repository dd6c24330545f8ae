#include <array>
#include <ranges>

#include "import/torch/operators.h"
#include "import/torch/operators/windows.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/regions.h"
#include "ops/sampling.h"
#include "ops/suppression.h"

namespace stoker::torch {
namespace {

using enum DataType;
using Filter = ops::Resizing::Filter;
using Mapping = ops::Resizing::Mapping;

// ---- Resizing

// Scales come as one list, or as an argument for each axis.
const Value& scale_of(Call& in, int index) {
  constexpr auto names = std::to_array<Call::Name>({"scales", "scales1", "scales2"});
  const Values* list = in.value("scales").items();
  expect(index < (list != nullptr ? std::ssize(*list) : std::ssize(names)), "there are too few scales");
  return list != nullptr ? (*list)[index] : in.value(names.at(index));
}

std::vector<ops::ResizedAxis> resized_axes(Call& in) {
  const Edge x = in.self();
  const Dims lengths = in.has("output_size") ? in.extents("output_size") : Dims();
  std::vector<ops::ResizedAxis> axes;
  for (int axis = 2; axis < x->rank(); ++axis) {
    const Value& given = scale_of(in, axis - 2);
    const Edge scale = given.is<None>() ? Edge() : in.as_type(given, fp64);
    expect(scale || axis - 2 < std::ssize(lengths), "there are too few sizes");
    const Dim length =
        axis - 2 < std::ssize(lengths)
            ? lengths[axis - 2]
            : max(in.tracer().dim_of(ops::floor(ops::dim_like(scale, x->shape[axis]) * scale)), 0);
    axes.push_back({axis, length, length == x->shape[axis] || in.flag("align_corners") ? Edge() : scale});
  }
  return axes;
}

// PyTorch finds the source in fp32, which decides the ties.
template <bool IsExact>
Edge nearest(Call& in) {
  Edge x = in.self();
  for (const ops::ResizedAxis& to : resized_axes(in)) {
    const Dim source = x->shape[to.axis];
    if (const std::optional<std::int64_t> factor = ops::whole_factor(x, to)) {
      x = ops::repeat_each(x, to.axis, *factor);
      continue;
    }
    const Edge i = cast(iota(in.graph(), to.length), fp32);
    const Edge step =
        to.scale ? cast(1 / to.scale, fp32) : ops::dim_like(i, source) / ops::dim_like(i, to.length);
    x = ops::take(x, ops::clamp_index(ops::floor((IsExact ? i + 0.5 : i) * step), source), to.axis);
  }
  return x;
}

template <Filter Kind, bool Antialiases = false>
Edge interpolate(Call& in) {
  constexpr Mapping between_corners =
      Antialiases ? Mapping::half_pixel_at_corner_scale : Mapping::align_corners;
  const ops::Resizing how{.filter = Kind,
                          .mapping = in.flag("align_corners") ? between_corners : Mapping::half_pixel,
                          .cubic_coefficient = Antialiases ? -0.5 : -0.75,
                          .antialias = Antialiases,
                          .exclude_outside = Antialiases};
  Edge x = in.self();
  if (x->type != uint8) return ops::resize(x, resized_axes(in), how);
  // PyTorch resizes the rows first, and keeps bytes in between.
  for (const ops::ResizedAxis& axis : resized_axes(in) | std::views::reverse)
    x = cast(ops::resize(cast(x, fp32), {axis}, how) + 0.5, uint8);
  return x;
}

// ---- Sampling

Edge grid_sample(Call& in) {
  constexpr std::array filters{Filter::linear, Filter::nearest, Filter::cubic};
  const std::int64_t filter = in.integer("interpolation_mode"), padding = in.integer("padding_mode");
  expect(filter >= 0 && filter < 3 && padding >= 0 && padding < 3, "the modes are {} and {}", filter,
         padding);
  return ops::grid_sample(
      in.self(), in.edge("grid"),
      {filters.at(filter), static_cast<ops::GridSampling::Padding>(padding), in.flag("align_corners")});
}

Edge affine_grid(Call& in) {
  const Dims shape = in.extents("size");
  expect(shape.size() == 4 || shape.size() == 5, "the size has {} entries, not 4 or 5", shape.size());
  return ops::affine_grid(in.self(), {shape.begin() + 2, shape.end()}, in.flag("align_corners"));
}

// ---- torchvision's own

ops::Regions regions_of(Call& in) {
  const Edges columns = ops::split(ops::widen(in.edge("rois")), 1, {1, 4});
  return {columns[1] * in.real("spatial_scale"), cast(columns[0], int64), in.integer("pooled_height"),
          in.integer("pooled_width")};
}

Edge roi_align(Call& in) {
  return ops::roi_align(in.self(), regions_of(in),
                        {std::max<std::int64_t>(in.integer("sampling_ratio"), 0), in.flag("aligned")});
}

// The positions of the maxima are for the backward pass.
Value roi_pool(Call& in) { return Tuple{{ops::roi_max_pool(in.self(), regions_of(in)), None{}}}; }

Edge suppress(Call& in) {
  const Edge boxes = in.edge("dets");
  const Edge kept =
      ops::suppress_overlaps(ops::unsqueeze(boxes, {0}), with_rank(in.edge("scores"), 3),
                             {dim_value(in.graph(), ops::size(boxes, 0)), in.as("iou_threshold", fp32)});
  return ops::index_axis(kept, 1, 2);
}

Edge deformable_convolve(Call& in) {
  const Edge weights = weights_of(in);
  const auto pair = [&](Call::Name rows, Call::Name columns) {
    return Value(List({in.value(rows), in.value(columns)}));
  };
  const Value stride = pair("stride_h", "stride_w"), padding = pair("pad_h", "pad_w"),
              dilation = pair("dilation_h", "dilation_w");
  Call listed(in.tracer(), in.name(), {{"stride", &stride}, {"padding", &padding}, {"dilation", &dilation}});
  const Edge taps =
      ops::deformed_taps(in.self(), in.edge("offset"), in.flag("use_mask") ? in.edge("mask") : Edge(),
                         sweeps_of(listed, ops::kernel_of(weights)), in.integer("offset_groups"));
  return ops::convolve_deformed(taps, weights, in.edge("bias"), in.integer("groups"));
}

constexpr std::string_view nearest_signature = "self output_size scales scales1 scales2";
constexpr std::string_view filter_signature = "self output_size align_corners scales scales1 scales2";

constexpr auto table = std::to_array<Operator>({
    {"_upsample_bicubic2d_aa", filter_signature, interpolate<Filter::cubic, true>},
    {"_upsample_bilinear2d_aa", filter_signature, interpolate<Filter::linear, true>},
    {"_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d", nearest_signature,
     nearest<true>},
    {"affine_grid_generator", "self size align_corners", affine_grid},
    {"grid_sampler grid_sampler_2d grid_sampler_3d",
     "self grid interpolation_mode padding_mode align_corners", grid_sample},
    {"upsample_bicubic2d", filter_signature, interpolate<Filter::cubic>},
    {"upsample_linear1d upsample_bilinear2d upsample_trilinear3d", filter_signature,
     interpolate<Filter::linear>},
    {"upsample_nearest1d upsample_nearest2d upsample_nearest3d", nearest_signature, nearest<false>},
    {"torchvision::deform_conv2d",
     "self weight offset mask bias stride_h stride_w pad_h pad_w dilation_h dilation_w groups offset_groups "
     "use_mask",
     deformable_convolve},
    {"torchvision::nms", "dets scores iou_threshold", suppress, "Sized by data."},
    {"torchvision::roi_align", "self rois spatial_scale pooled_height pooled_width sampling_ratio aligned",
     roi_align, "Waits for the number of samples, unless `sampling_ratio` is set."},
    {"torchvision::roi_pool", "self rois spatial_scale pooled_height pooled_width", roi_pool,
     "Waits for the number of samples."},
});

}  // namespace

Table vision_operators() { return table; }

}  // namespace stoker::torch
