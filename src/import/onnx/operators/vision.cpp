#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/operators/sweeps.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/regions.h"
#include "ops/sampling.h"
#include "ops/suppression.h"

namespace stoker::onnx {
namespace {

Edge grid_sample(Call& in) {
  using Filter = ops::Resizing::Filter;
  using Padding = ops::GridSampling::Padding;
  using enum Filter;
  using enum Padding;
  return ops::grid_sample(
      in.input(0), in.input(1),
      {in.choice<Filter>("mode", {{"linear", linear},
                                  {"nearest", nearest},
                                  {"cubic", cubic},
                                  {"bilinear", linear},
                                  {"bicubic", cubic}}),
       in.choice<Padding>("padding_mode", {{"zeros", zeros}, {"border", border}, {"reflection", reflection}}),
       in.flag("align_corners")});
}

Edge affine_grid(Call& in) {
  const Dims shape = ops::extents_from(in.input(1));
  expect(shape.size() == 4 || shape.size() == 5, "the size has {} entries, not 4 or 5", shape.size());
  return ops::affine_grid(in.input(0), {shape.begin() + 2, shape.end()}, in.flag("align_corners"));
}

Edge roi_align(Call& in) {
  const Edge boxes = ops::widen(in.input(1)) * in.real("spatial_scale", 1);
  const bool half_pixel =
      in.choice<bool>("coordinate_transformation_mode", {{"half_pixel", true}, {"output_half_pixel", false}});
  return ops::roi_align(in.input(0),
                        {boxes, in.input(2), in.integer("output_height", 1), in.integer("output_width", 1)},
                        {.samples = in.integer("sampling_ratio", 0),
                         .half_pixel = half_pixel && in.opset() >= 16,
                         .takes_maximum = in.choice<bool>("mode", {{"avg", false}, {"max", true}})});
}

Edge max_roi_pool(Call& in) {
  const Edges columns = ops::split(ops::widen(in.input(1)), 1, {1, 4});
  const Integers bins = in.integers("pooled_shape", 2, 0);
  return ops::roi_max_pool(in.input(0),
                           {columns[1] * in.real("spatial_scale", 1), columns[0], bins[0], bins[1]});
}

Edge deformable_convolve(Call& in) {
  const Edge weights = in.input(1);
  const ops::Sweeps sweeps = sweeps_over(in, in.input(0), ops::kernel_of(weights));
  const Edge taps = ops::deformed_taps(in.input(0), in.input(2), in.optional_input(4), sweeps,
                                       in.integer("offset_group", 1));
  return ops::convolve_deformed(taps, weights, in.optional_input(3), in.integer("group", 1));
}

Edge non_max_suppression(Call& in) {
  const Edge most = in.optional_scalar(2);
  const Edge overlap = in.optional_scalar(3);
  return ops::suppress_overlaps(
      in.input(0), in.input(1),
      {most ? most : dim_value(in.graph(), 0), overlap ? overlap : number_like(in.input(0), 0),
       in.optional_scalar(4), in.flag("center_point_box")});
}

constexpr auto table = std::to_array<Operator>({
    {"AffineGrid", 20, affine_grid},
    {"DeformConv", 19, deformable_convolve},
    {"GridSample", 16, grid_sample},
    {"MaxRoiPool", 1, max_roi_pool, "Waits for the number of samples."},
    {"NonMaxSuppression", 10, non_max_suppression, "Sized by data."},
    {"RoiAlign", 10, roi_align, "Waits for the number of samples, unless `sampling_ratio` is set."},
});

}  // namespace

Table vision_operators() { return table; }

}  // namespace stoker::onnx
