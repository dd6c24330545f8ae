#include "import/torch/operators/windows.h"

#include <algorithm>

namespace stoker::torch {

Edge weights_of(Call& in) {
  const Edge weights = in.edge("weight");
  Dims shape = weights->shape;
  for (int axis = in.integer("groups", 1) == 1 ? 2 : 0; axis < weights->rank(); ++axis)
    shape[axis] = in.tracer().known_integer(shape[axis], "the kernel's size");
  return require_shape(weights, shape, "the kernel's size is fixed");
}

ops::Sweeps sweeps_of(Call& in, const Integers& kernel) {
  const int spatial = static_cast<int>(kernel.size());
  const bool is_named = in.value("padding").is<std::string>();
  const Integers strides = in.integers("stride", spatial, 1);
  const Integers dilations = in.integers("dilation", spatial, 1);
  const Integers padding = is_named ? Integers(spatial) : in.integers("padding", spatial, 0);
  ops::Sweeps sweeps;
  for (int i = 0; i < spatial; ++i) {
    const auto [least, most] = std::minmax({kernel[i], strides[i], dilations[i]});
    expect(least > 0 && most <= 1 << 30, "a window's size, stride and dilation must be from 1 to 2^30");
    ops::Sweep& sweep =
        sweeps.emplace_back(ops::Sweep{kernel[i], strides[i], dilations[i], padding[i], padding[i]});
    if (!is_named || in.text("padding") != "same") continue;
    sweep.before = (sweep.extent() - 1) / 2;
    sweep.after = sweep.extent() / 2;
  }
  return sweeps;
}

}  // namespace stoker::torch
