#include "runtime/weights.h"

#include <set>

#include "compile/build.h"
#include "compile/compile.h"
#include "runtime/cpu/constant_weights.h"
#include "support/devices.h"
#include "support/run.h"
#include "support/sketch.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using runtime::Weights;
using runtime::WeightStore;
using Contents = std::vector<plan::Image::Weight>;

Bytes filled(std::size_t size, int value) {
  return Bytes::copy_of(std::vector(size, static_cast<std::byte>(value)));
}

TEST(Weights, TakeNoMemoryForWhatAnotherEngineHasAndUsesAlike) {
  constexpr std::uint64_t large = 1 << 20;
  const runtime::DeviceHandle device(cpu());
  WeightStore store;
  Contents first{{0, filled(large, 1)}, {large, filled(large, 2)}};
  Contents second{{0, filled(8, 3)},
                  {4096, filled(large, 1)},
                  {4096 + large, filled(8, 4)},
                  {8192 + large, filled(large, 2)}};
  const Weights a(device, first, {}, store);
  const Weights b(device, second, {{8192 + large, 7}}, store);
  EXPECT_EQ(b.at(4096), a.at(0));
  EXPECT_EQ(b.own().size(), 8192 + large);
  ASSERT_EQ(second.size(), 3);
  EXPECT_EQ(b.at(4096 + large), &b.own()[second[1].offset]);
  EXPECT_EQ(b.at(8192 + large), &b.own()[second[2].offset]);
}

TEST(Weights, ArePackedOnceForTheLayersThatShareThem) {
  Sketch s;
  const ir::Edge matrix = s.weights({64, 64});
  s.finish({ir::matmul(ir::map(ir::Opcode::tanh, {ir::matmul(s.input({3, 64}), matrix)}), matrix),
            ir::matmul(s.input({3, 64}), s.weights({64, 64}))});
  const plan::Image image = compile::compile(s.graph, {.device = cpu()});
  const plan::Plan& plan = *plan::GetPlan(image.description.data());
  const Weights weights(runtime::DeviceHandle(cpu()), plan.weight_bytes());
  runtime::cpu::ConstantWeights constants(plan);
  std::set<std::shared_ptr<kernels::PackedWeights>> stores;
  for (const plan::Step* step : *plan.stretches()->Get(0)->steps())
    stores.insert(constants.find_store(*step->work_as_CpuStep(), weights));
  EXPECT_EQ(stores.size(), 2);
  EXPECT_EQ(constants.uses().size(), 2);
}

STOKER_DEVICE_SUITE(SharedWeights);

TEST_P(SharedWeights, ServeEnginesOfOtherSizesAndOutlastTheFirst) {
  WeightStore store;
  std::optional<Engine> earlier;
  for (const std::int64_t side : {3, 30, 1, 12}) {
    Sketch s;
    const ir::Sliding window{3, 1, 1, 1, 1};
    const ir::Edge x = s.conv(s.input({1, side, side, 64}), 128, {window, window});
    s.finish({s.linear(s.linear(x, 256), 130)});
    const Engine engine = compile::build_graph(s.graph, options(), &store);
    const Tensor expected = run(s.graph, s.inputs, options())[0];
    earlier = engine;
    EXPECT_TRUE(same_bits(run(engine, s.inputs)[0], expected)) << side;
  }
}

}  // namespace
}  // namespace stoker::test
