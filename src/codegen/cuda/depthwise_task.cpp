#include <algorithm>
#include <array>
#include <cmath>

#include "base/integer.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/tasks.h"
#include "ir/builder.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

constexpr int threads = 128;
// Of a thread's registers, those that the filter and the sums may take.
constexpr int max_registers = 160;

struct Tiling {
  int lanes;
  /// Outputs of one thread, down and across.
  std::array<int, 2> tile;
};

Kernel write_depthwise(const Site& site, const Tiling& tiling) {
  const Node& node = site.anchor();
  const std::vector<Sliding>& axes = node.as<Conv>()->axes;
  const Edge x = node.operands[0];
  const Dims& shape = node.shape;
  KernelSource source(site.plan, "depthwise.cuh");
  Dim items = shape[0] * shape[3] / tiling.lanes;
  for (const int i : {0, 1}) {
    source.alias(i == 0 ? "Y" : "X", fmt::format("Axis<{}, {}, {}, {}>", axes[i].size, axes[i].stride,
                                                 axes[i].dilation, tiling.tile[i]));
    items = items * ceil_div(shape[1 + i], Dim(tiling.tile[i]));
  }
  source.constant("lanes", tiling.lanes);
  source.size("images", shape[0]);
  source.size("height", shape[1]);
  source.size("width", shape[2]);
  source.size("vectors", shape[3] / tiling.lanes);
  const Place weights =
      site.memory.arranged(node.operands[1], "channels last", [](Edge w) { return move_axis(w, 0, -1); });
  source.add_member(
      fmt::format("  DEVICE const float* weights() const {{ return {}; }}\n", source.read(weights)));

  DeviceFunction input(source, tiling.lanes);
  Guard inside;
  Position position{input.parameter(shape[0])};
  for (const int i : {0, 1}) {
    const Dim& size = x->shape[1 + i];
    // A tile may reach beyond the padding.
    const Dim reach = size + axes[i].before + axes[i].after + tiling.tile[i] * axes[i].stride;
    position.push_back(input.confine(input.parameter(reach) - axes[i].before, size, inside));
  }
  position.push_back(input.lanes_along(shape[3], inside));
  const Value value = Evaluator(site, input).element(x, position, inside);
  // A load gives the padding's zeros itself.
  const std::string text = site.fusion.is_stored(x)
                               ? value.text
                               : fmt::format("{} ? {} : 0", input.all_of(inside).text, value.text);
  input.define_vector("float", "input", {text});

  DeviceFunction epilogue(source, tiling.lanes);
  Guard none;
  position = {epilogue.parameter(shape[0]), epilogue.parameter(shape[1]), epilogue.parameter(shape[2]),
              epilogue.lanes_along(shape[3], none)};
  Evaluator(site, epilogue).define_epilogue(position);
  return source.finish({ceil_div(items, Dim(threads)), threads});
}

double estimate(const Site& site, const Tiling& tiling) {
  const Node& node = site.anchor();
  const std::vector<Sliding>& axes = node.as<Conv>()->axes;
  double items = static_cast<double>(site.typical(node.shape[0] * node.shape[3])) / tiling.lanes;
  double loads = 1;
  for (const int i : {0, 1}) {
    items *= ceil_div(site.typical(node.shape[1 + i]), tiling.tile[i]);
    loads *= (tiling.tile[i] - 1) * axes[i].stride + axes[i].size;
  }
  const double taps = axes[0].size * axes[1].size;
  const double outputs = tiling.tile[0] * tiling.tile[1];
  const double instructions = loads * (9 + tiling.lanes) + outputs * (tiling.lanes * (taps + 4) + 14) +
                              taps * (2 + tiling.lanes) + 60;
  // A multiprocessor issues for four warps at a time, and one warp alone issues every other cycle.
  const double warps_in_turn = std::ceil(items / threads / site.hardware.multiprocessors);
  // The more registers a thread takes, the fewer warps hide each other's loads.
  return instructions * (warps_in_turn + 1) * (0.4 + (taps + outputs + loads / 2) * tiling.lanes / 1200);
}

}  // namespace

Task depthwise_task(const Site& site) {
  const Node& node = site.anchor();
  const std::vector<Sliding>& axes = node.as<Conv>()->axes;
  const std::int64_t taps = axes[0].size * axes[1].size;
  Task task{"depthwise", {}, 2 * taps * site.typical(node.elements())};
  constexpr auto tiles =
      std::to_array<std::array<int, 2>>({{1, 1}, {1, 2}, {2, 2}, {1, 4}, {2, 4}, {4, 4}, {1, 7}, {2, 7}});
  for (int lanes = widest_vector(node.shape[3], site.fusion.stored_type(site.group.result)); lanes >= 1;
       lanes /= 2) {
    for (const std::array<int, 2>& tile : tiles) {
      const auto suits = [&](int i) {
        return tile[i] == 1 || (axes[i].dilation == 1 && tile[i] <= site.typical(node.shape[1 + i]));
      };
      if (!suits(0) || !suits(1) || (taps + tile[0] * tile[1]) * lanes > max_registers) continue;
      const Tiling tiling{lanes, tile};
      task.candidates.push_back({fmt::format("lanes {} tile {}x{}", lanes, tile[0], tile[1]),
                                 estimate(site, tiling), [=] { return write_depthwise(site, tiling); }});
    }
  }
  return task;
}

}  // namespace stoker::codegen::cuda
