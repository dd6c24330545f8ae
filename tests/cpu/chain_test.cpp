#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using ir::Opcode;

Edge any_layer(Trial& trial, Edge x, Index channels) {
  const Index width = x->shape.back().value();
  const auto weights = [&](const Shape& shape) {
    return trial.constant(trial.reals(DataType::fp32, shape, 0.3));
  };
  const auto any_axis = [&](Index size) {
    return ir::Sliding{size, trial.chance(0.2) ? 2 : 1, trial.between(1, 2), trial.between(0, 3),
                       trial.between(0, 2)};
  };
  const auto size = trial.one_of<Index>({2, 3, 5});
  switch (trial.between(0, 5)) {
    case 0: return ir::matmul(x, weights({width, channels})) + weights({channels});
    case 1: return ir::conv(x, weights({channels, 1, 1, width}), {any_axis(1), any_axis(1)});
    case 2: return ir::normalize(x, 3, 1e-3, true) * weights({width});
    case 3:
      return ir::conv(x * ir::mean(x, {1, 2}), weights({channels, 1, 1, width}), {any_axis(1), any_axis(1)});
    default:
      return ir::map(Opcode::tanh,
                     {ir::conv(x, weights({width, size, 3, 1}), {any_axis(size), any_axis(3)}, width)});
  }
}

// A layer whose result is an output too is in no chain.
std::vector<Array> run_layers(int seed, bool gives_all) {
  Trial trial(seed);
  const Index side = trial.between(60, 70);
  Edge x = trial.input(trial.reals(DataType::fp32, {trial.between(1, 3), side, side + 3, 4}), true);
  ir::Edges layers{
      ir::conv(x, trial.constant(trial.reals(x->type, {70, 3, 3, 4})), {{3, 1, 1, 1, 1}, {3, 1, 1, 1, 1}})};
  for (Index left = trial.between(1, 4); left > 0; --left)
    layers.push_back(any_layer(trial, layers.back(), trial.between(70, 90)));
  layers.push_back(ir::matmul(
      layers.back(), trial.constant(trial.reals(x->type, {layers.back()->shape.back().value(), 3}))));
  return trial.run(gives_all ? layers : ir::Edges{layers.back()});
}

TEST(CpuChain, BandsGiveTheSameBitsAsWholeLayers) {
  for (int seed = 0; seed < 24; ++seed)
    EXPECT_TRUE(run_layers(seed, false).back().bytes == run_layers(seed, true).back().bytes) << seed;
}

}  // namespace
}  // namespace stoker::cpu_test
