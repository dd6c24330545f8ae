#include <stoker/io_binding.h>

#include <atomic>
#include <mutex>
#include <thread>

#include "ir/builder.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using testing::Contains;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(Engines);

TEST_P(Engines, DescribeTheirBindings) {
  const Engine engine = build_layers(options(), batches(1, 8, 32));
  EXPECT_EQ(engine.device(), device());
  EXPECT_EQ(engine.batch(), (BatchRange{1, 8, 32}));
  EXPECT_TRUE(engine.is_async());
  EXPECT_GE(engine.weight_bytes(), (16 * 32 + 32 * 8) * sizeof(float));
  EXPECT_EQ(engine.metadata().at("author"), "test");
  EXPECT_EQ(engine.binding("y"),
            (Binding{"y", 1, false, fp32, {dynamic, 8}, {8}, {{1, 8}, {8, 8}, {32, 8}}, 8, 32}));
  EXPECT_EQ(engine.binding(0), engine.binding("x"));
  EXPECT_EQ(engine.binding_index("y"), 1);
  EXPECT_EQ(engine.binding(2), std::nullopt);
  EXPECT_EQ(engine.binding(-1), std::nullopt);
  EXPECT_EQ(engine.binding("z"), std::nullopt);
  EXPECT_THAT(engine.info().steps.back().nodes, Contains("second"));
  EXPECT_EQ(Engine::inspect(engine.serialize()), engine.info());
}

TEST_P(Engines, HaveOneBatchOrAnyBatch) {
  const Engine fixed = build_layers(options(), Shape{4, 16});
  EXPECT_EQ(fixed.batch(), (BatchRange{4, 4, 4}));
  EXPECT_THAT(fixed.inputs()[0].dims, ElementsAre(4, 16));
  EXPECT_EQ(fixed.inputs()[0].bytes_per_sample, 64);

  const Engine open = build_layers(options());
  EXPECT_EQ(open.batch().max, unbounded);
  EXPECT_FALSE(open.is_async());
  EXPECT_EQ(open.inputs()[0].bytes_per_sample, 64);
}

TEST_P(Engines, CountSamplesAtTheirMaximum) {
  ir::Graph graph;
  const Dim batch = graph.add_symbol("batch", {1, 4}, 2);
  const ir::Edge ids = graph.add_input("ids", {int64, {batch, graph.add_symbol("length", {1, 100}, 10)}});
  graph.add_input("free", {uint8, {batch, graph.add_symbol("any")}});
  graph.add_output("flat", reshape(-ids, {ids->elements()}));
  const Engine engine = build_graph(graph, options());
  EXPECT_THAT(engine.bindings()[0].sample_dims, ElementsAre(dynamic));
  EXPECT_EQ(engine.bindings()[0].bytes_per_sample, 800);
  EXPECT_EQ(engine.bindings()[1].bytes_per_sample, dynamic);
  EXPECT_EQ(engine.bindings()[2].elements_per_sample, 400);
}

TEST_P(Engines, AreAnErrorOnceMovedFrom) {
  Engine engine = build_layers(options());
  Context context = engine.create_context();
  const Engine other_engine = std::move(engine);
  const Context other_context = std::move(context);
  // NOLINTBEGIN(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
  EXPECT_ERROR(engine.info(), invalid_argument, "moved from");
  EXPECT_ERROR(context.prepare(1), invalid_argument, "moved from");
  // NOLINTEND(bugprone-use-after-move,clang-analyzer-cplusplus.Move)
}

TEST_P(Engines, GiveEveryThreadTheSameBitsWhileTheyAreSwapped) {
  BuildOptions one_thread = options();
  one_thread.threads = 1;
  const std::vector<std::byte> plan = build_layers(one_thread, batches(1, 4, 8)).serialize();
  std::mutex mutex;
  Engine current = Engine::load(plan);
  const Tensor x = layers_input(5, 1);
  const Tensor expected = run(current, {x})[0];

  std::atomic<int> right = 0;
  const auto work = [&] {
    const OwnedStream stream(device());
    for (int round = 0; round < 5; ++round) {
      Context context = [&] {
        const std::lock_guard lock(mutex);
        return current.create_context();
      }();
      IoBinding io(context);
      io.bind_input("x", x);
      for (int i = 0; i < 10; ++i) {
        io.run(stream);
        right += same_bits(io.outputs()["y"], expected) ? 1 : 0;
      }
    }
  };
  {
    std::vector<std::jthread> threads(8);
    for (std::jthread& thread : threads) thread = std::jthread(work);
    for (int swap = 0; swap < 5; ++swap) {
      Engine next = Engine::load(plan);
      const std::lock_guard lock(mutex);
      current = std::move(next);
    }
  }
  EXPECT_EQ(right, 8 * 5 * 10);
}

}  // namespace
}  // namespace stoker::test
