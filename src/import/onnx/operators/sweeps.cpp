#include "import/onnx/operators/sweeps.h"

#include <algorithm>

#include "ops/movement.h"

namespace stoker::onnx {

ops::Sweeps stated_sweeps(const Call& in, const Integers& kernel) {
  const std::size_t count = kernel.size();
  const Integers strides = in.integers("strides", count, 1);
  const Integers dilations = in.integers("dilations", count, 1);
  const Integers pads = in.integers("pads", 2 * count, 0);
  ops::Sweeps sweeps;
  for (std::size_t i = 0; i < count; ++i) {
    const auto [least, most] = std::minmax({kernel[i], strides[i], dilations[i]});
    expect(least > 0 && most <= 1 << 30, "a window's size, stride and dilation must be from 1 to 2^30");
    sweeps.push_back({kernel[i], strides[i], dilations[i], pads[i], pads[count + i]});
  }
  return sweeps;
}

bool pads_to_same(const Call& in) {
  return in.choice<bool>("auto_pad",
                         {{"NOTSET", false}, {"VALID", false}, {"SAME_UPPER", true}, {"SAME_LOWER", true}});
}

void share_padding(const Call& in, const Dim& total, ops::Sweep& sweep) {
  sweep.before = in.text("auto_pad", "") == "SAME_UPPER" ? total / 2 : total - total / 2;
  sweep.after = total - sweep.before;
}

ops::Sweeps sweeps_over(const Call& in, Edge x, const Integers& kernel) {
  ops::expect_rank(x, static_cast<int>(kernel.size()) + 2, "the input");
  ops::Sweeps sweeps = stated_sweeps(in, kernel);
  for (int i = 0; pads_to_same(in) && i < std::ssize(sweeps); ++i) {
    const Dim past_last_start = (ops::size(x, 2 + i) - 1) % sweeps[i].stride + 1;
    share_padding(in, max(sweeps[i].extent() - past_last_start, 0), sweeps[i]);
  }
  return sweeps;
}

}  // namespace stoker::onnx
