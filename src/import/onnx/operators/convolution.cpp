#include "ops/convolution.h"

#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/operators/sweeps.h"
#include "ops/activation.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace stoker::onnx {
namespace {

Edge convolve(Call& in) {
  const ops::Sweeps sweeps = sweeps_over(in, in.input(0), ops::kernel_of(in.input(1)));
  return ops::convolve(in.input(0), in.input(1), in.optional_input(2), sweeps, in.integer("group", 1));
}

Edge convolve_transposed(Call& in) {
  const Edge x = in.input(0);
  ops::Sweeps sweeps = stated_sweeps(in, ops::kernel_of(in.input(1)));
  const Integers extras = in.integers("output_padding", sweeps.size(), 0);
  // It may start with the batch and the channels.
  const Integers wanted = in.integers("output_shape");
  expect(wanted.empty() || wanted.size() >= sweeps.size(), "output_shape is too short");
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    ops::Sweep& sweep = sweeps[i];
    const Dim& length = ops::size(x, 2 + i);
    const Dim whole = (length - 1) * sweep.stride + sweep.extent() + extras[i];
    if (!wanted.empty()) {
      const Dim excess = whole - wanted[wanted.size() - sweeps.size() + i];
      share_padding(in, max(excess, 0), sweep);
      sweep.after = excess - sweep.before;
    } else if (pads_to_same(in)) {
      share_padding(in, whole - length * sweep.stride, sweep);
    }
    sweep.after = sweep.after - extras[i];
  }
  return ops::convolve_transposed(x, in.input(1), in.optional_input(2), sweeps, in.integer("group", 1));
}

Edges causal_convolve(Call& in) {
  const Edge x = in.input(0);
  const Edge weights = in.input(1);
  const Dim memory = ops::size(weights, 2) - 1;
  const Edge past = in.optional_input(3);
  const Edge history = past ? concat(Edges{past, x}, 2) : ops::pad_axis(x, 2, memory, 0);
  const Edge y = ops::convolve(history, weights, in.optional_input(2), {{.size = memory.value() + 1}},
                               ops::size(weights, 0).value());
  const bool is_gated = in.choice<bool>("activation", {{"none", false}, {"silu", true}, {"swish", true}});
  return {is_gated ? ops::swish(y) : y, slice_axis(history, 2, ops::size(history, 2) - memory, memory)};
}

Edge columns_to_image(Call& in) {
  return ops::fold_windows(in.input(0), ops::extents_from(in.input(1)),
                           stated_sweeps(in, in.known_integers(2)));
}

ops::Pooling pooling(Call& in) {
  return {sweeps_over(in, in.input(0), in.integers("kernel_shape")),
          in.flag("ceil_mode") && !pads_to_same(in)};
}

// From row-major positions among these dimensions to column-major ones.
Edge to_column_major(Edge position, const Dims& extents) {
  Edge result = number_like(position, 0);
  for (auto extent = extents.rbegin(); extent != extents.rend(); ++extent) {
    const Edge length = ops::dim_like(position, *extent);
    result = result * length + ir::map(Opcode::rem, {position, length});
    position = position / length;
  }
  return result;
}

Edges max_pool(Call& in) {
  const Edge x = in.input(0);
  const Edge y = ops::max_pool(x, pooling(in));
  if (!in.wants(1)) return {y};
  const Dims spatial = ops::sizes(x, 2, x->rank());
  const Edge position = ops::max_pool_positions(x, pooling(in));
  const Edge plane = ops::positions(x, 0) * ops::dim_like(position, ops::size(x, 1)) + ops::positions(x, 1);
  return {y, plane * ops::dim_like(position, shape::product(spatial)) +
                 (in.flag("storage_order") ? to_column_major(position, spatial) : position)};
}

Edge average_pool(Call& in) {
  return ops::average_pool(in.input(0), pooling(in), in.flag("count_include_pad"));
}
Edge lp_pool(Call& in) {
  return ops::lp_pool(in.input(0), pooling(in), static_cast<double>(in.integer("p", 2)));
}

Axes spatial_axes(Call& in) { return ops::axis_range(2, in.input(0)->rank()); }
Edge global_average_pool(Call& in) { return mean(in.input(0), spatial_axes(in)); }
Edge global_max_pool(Call& in) { return reduce(Reduction::max, in.input(0), spatial_axes(in)); }
Edge global_lp_pool(Call& in) {
  return ops::lp_norm(in.input(0), spatial_axes(in), static_cast<double>(in.integer("p", 2)));
}

Edge max_unpool(Call& in) {
  const Edge x = in.input(0);
  Dims shape = ops::sizes(x, 0, 2);
  for (const ops::Sweep& sweep : stated_sweeps(in, in.integers("kernel_shape"))) {
    shape.push_back((ops::size(x, std::ssize(shape)) - 1) * sweep.stride + sweep.size - sweep.before -
                    sweep.after);
  }
  const Dims wanted = in.optional_input(2) ? ops::extents_from(in.input(2)) : shape;
  if (in.follows_onnxruntime()) shape = wanted;
  const Edge blank = ops::zeros(in.graph(), x->type, {shape::product(shape)});
  Edge y = reshape(scatter(blank, ops::flatten(in.input(1)), ops::flatten(x), 0), shape);
  for (int axis = 0; axis < std::ssize(wanted); ++axis) y = pad_axis_to(y, axis, wanted[axis]);
  return y;
}

constexpr auto table = std::to_array<Operator>({
    {"AveragePool", 1, average_pool},
    {"CausalConvWithState", 27, causal_convolve},
    {"Col2Im", 18, columns_to_image, "`block_shape` is structural."},
    {"Conv", 1, convolve},
    {"ConvTranspose", 1, convolve_transposed},
    {"GlobalAveragePool", 1, global_average_pool},
    {"GlobalLpPool", 2, global_lp_pool},
    {"GlobalMaxPool", 1, global_max_pool},
    {"LpPool", 2, lp_pool},
    {"MaxPool", 1, max_pool},
    {"MaxUnpool", 9, max_unpool},
});

}  // namespace

Table convolution_operators() { return table; }

}  // namespace stoker::onnx
