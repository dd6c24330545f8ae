#include "import/torch/operators/windows.h"

#include <algorithm>

#include "ops/movement.h"

namespace stoker::torch {

Integers kernel_of(Call& in, Edge weights) {
  Integers kernel;
  for (const Dim& size : ops::sizes(weights, 2, weights->rank()))
    kernel.push_back(in.tracer().known_integer(size, "the kernel's size"));
  return kernel;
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
