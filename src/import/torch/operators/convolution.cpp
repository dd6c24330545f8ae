#include "ops/convolution.h"

#include <array>

#include "import/torch/operators.h"
#include "import/torch/operators/windows.h"
#include "ops/movement.h"
#include "ops/pooling.h"

namespace stoker::torch {
namespace {

// An operator on this many spatial axes also takes one sample without an axis for the batch.
Edge batched(Call& in, int spatial) { return with_rank(in.self(), spatial + 2); }
Edge unbatched(Call& in, Edge y) { return y->rank() > in.tensor().rank() ? ops::squeeze(y, {0}) : y; }

Edge convolve_or_transpose(Call& in, bool is_transposed) {
  const Edge weights = weights_of(in);
  const int spatial = weights->rank() - 2;
  ops::Sweeps sweeps = sweeps_of(in, ops::kernel_of(weights));
  const Integers extra = in.integers("output_padding", spatial, 0);
  for (int i = 0; is_transposed && i < spatial; ++i) sweeps[i].after = sweeps[i].after - extra[i];
  const auto convolve = is_transposed ? ops::convolve_transposed : ops::convolve;
  return unbatched(
      in, convolve(batched(in, spatial), weights, in.optional("bias"), sweeps, in.integer("groups", 1)));
}

Edge convolve(Call& in) { return convolve_or_transpose(in, in.flag("transposed")); }
Edge convolve_transposed(Call& in) { return convolve_or_transpose(in, true); }

// ---- Pooling

ops::Pooling pooling_of(Call& in, int spatial) {
  ops::Pooling pooling{sweeps_of(in, in.integers("kernel_size", spatial, 0)), in.flag("ceil_mode")};
  for (ops::Sweep& sweep : pooling.sweeps) {
    if (in.integers("stride").empty()) sweep.stride = sweep.size;
  }
  return pooling;
}

template <int Spatial>
Edge max_pool(Call& in) {
  return unbatched(in, ops::max_pool(batched(in, Spatial), pooling_of(in, Spatial)));
}

template <int Spatial>
Edges max_pool_and_positions(Call& in) {
  return {max_pool<Spatial>(in),
          unbatched(in, ops::max_pool_positions(batched(in, Spatial), pooling_of(in, Spatial)))};
}

template <int Spatial>
Edge average_pool(Call& in) {
  const Edge x = batched(in, Spatial);
  const ops::Pooling pooling = pooling_of(in, Spatial);
  return unbatched(in, in.has("divisor_override")
                           ? ops::sum_pool(x, pooling) / in.real("divisor_override")
                           : ops::average_pool(x, pooling, in.flag("count_include_pad", true)));
}

Dims bins_of(Call& in, int spatial) {
  const Dims bins = in.extents("output_size");
  return bins.size() == 1 ? Dims(spatial, bins.front()) : bins;
}

template <int Spatial>
Edge adaptive_average_pool(Call& in) {
  return unbatched(in, ops::adaptive_average_pool(batched(in, Spatial), bins_of(in, Spatial)));
}

template <int Spatial>
Edges adaptive_max_pool(Call& in) {
  const Edges results = ops::adaptive_max_pool(batched(in, Spatial), bins_of(in, Spatial));
  return {unbatched(in, results[0]), unbatched(in, results[1])};
}

Edge max_unpool(Call& in) {
  const Edge x = batched(in, 2);
  const Dims image = bins_of(in, 2);
  const Edge blank = ops::zeros(in.graph(), x->type, {x->shape[0], x->shape[1], shape::product(image)});
  const Edge values = ops::flatten(x, 2, 4);
  return unbatched(
      in, ops::unflatten(scatter(blank, reshape(in.edge("indices"), values->shape), values, 2), 2, image));
}

// ---- Between images and their windows

Edge image_to_columns(Call& in) {
  Edge x = batched(in, 2);
  const ops::Sweeps sweeps = sweeps_of(in, in.integers("kernel_size", 2, 0));
  for (const int i : {1, 0}) x = ops::unfold(x, 2 + i, sweeps[i], number_like(x, 0));
  const Edge columns = ops::flatten(ops::flatten(transpose(x, {0, 1, 3, 5, 2, 4}), 4, 6), 1, 4);
  return in.tensor().rank() == 3 ? ops::squeeze(columns, {0}) : columns;
}

Edge columns_to_image(Call& in) {
  const Edge image = ops::fold_windows(with_rank(in.self(), 3), bins_of(in, 2),
                                       sweeps_of(in, in.integers("kernel_size", 2, 0)));
  return in.tensor().rank() == 2 ? ops::squeeze(image, {0}) : image;
}

constexpr std::string_view general =
    "self weight bias stride padding dilation transposed output_padding groups benchmark deterministic "
    "cudnn_enabled allow_tf32";
constexpr std::string_view maximum = "self kernel_size stride padding dilation ceil_mode";
constexpr std::string_view average =
    "self kernel_size stride padding ceil_mode count_include_pad divisor_override";
constexpr std::string_view adaptive = "self output_size";

constexpr auto table = std::to_array<Operator>({
    {"adaptive_avg_pool1d", adaptive, adaptive_average_pool<1>},
    {"adaptive_avg_pool2d _adaptive_avg_pool2d", adaptive, adaptive_average_pool<2>},
    {"adaptive_avg_pool3d _adaptive_avg_pool3d", adaptive, adaptive_average_pool<3>},
    {"adaptive_max_pool1d", adaptive, adaptive_max_pool<1>},
    {"adaptive_max_pool2d", adaptive, adaptive_max_pool<2>},
    {"adaptive_max_pool3d", adaptive, adaptive_max_pool<3>},
    {"avg_pool1d", average, average_pool<1>},
    {"avg_pool2d", average, average_pool<2>},
    {"avg_pool3d", average, average_pool<3>},
    {"col2im", "self output_size kernel_size dilation padding stride", columns_to_image},
    {"conv1d conv2d conv3d _convolution_mode", "self weight bias stride padding dilation groups", convolve},
    {"conv_transpose1d conv_transpose2d conv_transpose3d",
     "self weight bias stride padding output_padding groups dilation", convolve_transposed},
    {"convolution _convolution", general, convolve},
    {"im2col", "self kernel_size dilation padding stride", image_to_columns},
    {"max_pool1d", maximum, max_pool<1>},
    {"max_pool1d_with_indices", maximum, max_pool_and_positions<1>},
    {"max_pool2d", maximum, max_pool<2>},
    {"max_pool2d_with_indices", maximum, max_pool_and_positions<2>},
    {"max_pool3d", maximum, max_pool<3>},
    {"max_pool3d_with_indices", maximum, max_pool_and_positions<3>},
    {"max_unpool2d", "self indices output_size", max_unpool},
});

}  // namespace

Table convolution_operators() { return table; }

}  // namespace stoker::torch
