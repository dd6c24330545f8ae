#include <stoker/context.h>

#include <array>
#include <numeric>

#include "ir/builder.h"
#include "support/devices.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(Contexts);

/// Runs the two layers on new buffers that start `offset` bytes past an aligned address.
void expect_right(Context& context, std::int64_t batch, Stream stream = nullptr, std::size_t offset = 0) {
  const Device device = context.engine().device();
  const GuardedTensor x(layers_input(batch, batch + offset), device, offset);
  const GuardedTensor y(fp32, {batch, 8}, device, offset);
  context.infer({x.data()}, {y.data()}, stream, batch);
  EXPECT_LT(layers_error(y.tensor(), x.tensor()), 1e-5) << "batch " << batch;
  EXPECT_TRUE(x.is_intact() && y.is_intact());
}

TEST_P(Contexts, GiveEachBufferAndBatchItsOwnResult) {
  Context context = build_layers(options(), batches(1, 8, 32)).create_context();
  const OwnedStream stream(device());
  std::vector<GuardedTensor> inputs, outputs;
  const std::array batches{1, 5, 8, 8, 32, 5, 1, 8};
  for (const int batch : batches) {
    inputs.emplace_back(layers_input(batch, inputs.size()), device());
    outputs.emplace_back(fp32, Shape{batch, 8}, device());
  }
  for (std::size_t i = 0; i < batches.size(); ++i)
    context.infer_async({inputs[i].data()}, {outputs[i].data()}, stream, batches[i]);
  stream.synchronize();
  context.check();
  for (std::size_t i = 0; i < batches.size(); ++i) {
    EXPECT_LT(layers_error(outputs[i].tensor(), inputs[i].tensor()), 1e-5) << i;
    EXPECT_TRUE(outputs[i].is_intact());
  }
}

TEST_P(Contexts, TakeAnySizeWhereNoRangeIsStated) {
  Context context = build_layers(options()).create_context();
  for (const int batch : {2, 300, 0, 7, 1000}) expect_right(context, batch);
  context.trim();
  expect_right(context, 1000);
  EXPECT_GT(context.scratch_bytes(1000), context.scratch_bytes(2));
}

TEST_P(Contexts, TakePointersWithOnlyTheirElementsAlignment) {
  for (const Engine& engine : {build_layers(options(), batches(1, 2, 9)), build_layers(options())}) {
    Context context = engine.create_context();
    for (const int offset : {4, 0, 8, 12}) expect_right(context, 9, nullptr, offset);
  }
}

TEST_P(Contexts, TakePointersInAnyKindOfList) {
  Context context = build_layers(options(), Shape{1, 16}).create_context();
  const Tensor x = layers_input(1, 1).to(device());
  const auto expect_result = [&](const auto& infer) {
    const GuardedTensor y(fp32, {1, 8}, device());
    infer(y.tensor().data<float>());
    EXPECT_LT(layers_error(y.tensor(), x), 1e-5);
  };
  expect_result([&](float* y) { context.infer({x.data<float>()}, {y}); });
  expect_result([&](float* y) { context.infer(std::vector{x.data()}, std::vector{y}, nullptr, 1); });
  expect_result([&](float* y) {
    std::array<void*, 2> both{x.data(), y};
    context.infer(std::span(both).first(1), std::span(both).last(1), nullptr, {{1, 16}});
  });
}

TEST_P(Contexts, NameWhatIsWrongAndStayUsable) {
  Context context = build_layers(options(), batches(1, 8, 32)).create_context();
  const GuardedTensor x(layers_input(32, 1), device());
  const GuardedTensor y(fp32, {32, 8}, device());
  const auto infer = [&](InputPointers inputs, OutputPointers outputs, const InputShapes& shapes) {
    expect_right(context, 2);
    context.infer(inputs, outputs, nullptr, shapes);
  };
  const auto infer_with = [&](const InputShapes& shapes) { infer({x.data()}, {y.data()}, shapes); };
  EXPECT_ERROR(infer({x.data(), x.data()}, {y.data()}, 2), invalid_argument,
               "input pointers is 2, and must be 1");
  EXPECT_ERROR(infer({x.data()}, {}, 2), invalid_argument, "output pointers is 0, and must be 1 (\"y\")");
  EXPECT_ERROR(infer({nullptr}, {y.data()}, 2), invalid_argument, "input \"x\": the pointer is null");
  EXPECT_ERROR(infer({x.data()}, {nullptr}, 2), invalid_argument, "output \"y\": the pointer is null");
  EXPECT_ERROR(infer({x.data()}, {static_cast<char*>(y.data()) + 1}, 2), invalid_argument, "not aligned");
  EXPECT_ERROR(infer({x.data()}, {x.tensor().data<float>() + 31}, 2), invalid_argument, "overlaps");
  EXPECT_ERROR(infer_with(48), invalid_argument, "input \"x\": batch 48 is outside this plan's range 1..32");
  EXPECT_ERROR(infer_with(0), invalid_argument, "batch 0 is outside");
  EXPECT_ERROR(infer_with(-1), invalid_argument, "batch -1 is outside");
  EXPECT_ERROR(infer_with({}), invalid_argument, "give a batch size or each input's shape");
  EXPECT_ERROR(infer_with({{2, 15}}), invalid_argument, "the shape [2, 15] does not match [?, 16]");
  EXPECT_ERROR(infer_with({{2}}), invalid_argument, "does not match");
  EXPECT_ERROR(infer_with({{2, 16}, {2, 16}}), invalid_argument, "2 shapes were given for 1 inputs");
  expect_right(context, 32);
}

TEST_P(Contexts, RefuseAnotherBatchForAFixedModel) {
  Context context = build_layers(options(), Shape{2, 16}).create_context();
  EXPECT_ERROR(context.prepare(3), invalid_argument, "batch 3 is outside this plan's range 2..2");
  expect_right(context, 2);
}

TEST_P(Contexts, CheckShapesAgainstEachOtherAndTheModel) {
  ir::Graph graph;
  const Dim batch = graph.add_symbol("batch");
  const Dim length = graph.add_symbol("length");
  const ir::Edge a = graph.add_input("a", {fp32, {batch, length}});
  const ir::Edge b = graph.add_input("b", {fp32, {batch, 1}});
  graph.add_output("pairs", reshape(a + b, {batch, length / 2, 2}));
  Context context = build_graph(graph, options()).create_context();
  EXPECT_THAT(context.output_shapes({{3, 10}, {3, 1}}), ElementsAre(Shape{3, 5, 2}));
  EXPECT_ERROR(context.output_shapes({{3, 10}, {4, 1}}), invalid_argument,
               "input \"b\": the shape [4, 1] must be [3, 1]");
  EXPECT_ERROR(context.output_shapes({{3, 9}, {3, 1}}), invalid_argument, "cannot be reshaped");
  EXPECT_ERROR(context.output_shapes(3), invalid_argument, "not a batch size but each input's shape");
  EXPECT_ERROR(context.output_shapes({{1LL << 40, 1LL << 40}, {1LL << 40, 1}}), invalid_argument,
               "which no tensor can");
}

TEST_P(Contexts, TakeSeveralInputsAndOutputsOfMixedTypes) {
  ir::Graph graph;
  const std::array types{uint8, boolean, int32, int64, fp16, fp32};
  ir::Edges x;
  for (const DataType type : types) x.push_back(graph.add_input(std::string(to_string(type)), {type, {3}}));
  graph.add_output("chosen", select(x[1], cast(x[0], int32), x[2]));
  graph.add_output("wide", x[3] + cast(x[2], int64));
  graph.add_output("half", x[4] * cast(x[5], fp16));
  graph.add_output("is_less", ir::map(ir::Opcode::less, {x[5], cast(x[0], fp32)}));
  graph.add_output("same", x[0]);
  const std::vector<Tensor> y =
      run(graph,
          {make_tensor(uint8, {3}, {1, 200, 255}), make_tensor(boolean, {3}, {1, 0, 1}),
           make_tensor(int32, {3}, {-5, -6, 7}), make_tensor(int64, {3}, {0x1p40, 1, 2}),
           make_tensor(fp16, {3}, {0.5, 2, -4}), make_tensor(fp32, {3}, {3, 100, 256})},
          options());
  EXPECT_TRUE(same_bits(y[0], make_tensor(int32, {3}, {1, -6, 255})));
  EXPECT_TRUE(same_bits(y[1], make_tensor(int64, {3}, {0x1p40 - 5, -5, 9})));
  EXPECT_TRUE(same_bits(y[2], make_tensor(fp16, {3}, {1.5, 200, -1024})));
  EXPECT_TRUE(same_bits(y[3], make_tensor(boolean, {3}, {0, 1, 0})));
  EXPECT_TRUE(same_bits(y[4], make_tensor(uint8, {3}, {1, 200, 255})));
}

TEST_P(Contexts, ShareScratchThatTheCallerSupplies) {
  const Engine engine = build_layers(options(), batches(1, 8, 32));
  const std::size_t bytes = engine.scratch_bytes();
  const GuardedTensor scratch(uint8, {static_cast<std::int64_t>(bytes)}, device());
  const ContextOptions supplied{.scratch = scratch.data(), .scratch_bytes = bytes, .memory_limit = 0};
  Context first = engine.create_context(supplied);
  Context second = engine.create_context(supplied);
  expect_right(first, 32, nullptr, 4);
  expect_right(second, 3);
  EXPECT_TRUE(scratch.is_intact());
  EXPECT_ERROR(engine.create_context({scratch.data(), bytes - 1}), invalid_argument, "and needs");
  EXPECT_ERROR(engine.create_context({static_cast<char*>(scratch.data()) + 16, bytes}), invalid_argument,
               "aligned");
}

TEST_P(Contexts, KeepToAMemoryLimit) {
  const Engine engine = build_layers(options());
  Context context = engine.create_context({.memory_limit = engine.create_context().scratch_bytes(100)});
  expect_right(context, 90);
  expect_right(context, 100);
  EXPECT_ERROR(expect_right(context, 1000), out_of_memory, "limit");
  EXPECT_ERROR(expect_right(context, 1000), out_of_memory, "limit");
  expect_right(context, 100);
}

TEST(Context, ALimitCoversWhatCpuKernelsPack) {
  ir::Graph graph;
  const Dim size = graph.add_symbol("size");
  const ir::Edge x = graph.add_input("x", {fp32, {16, size}}), w = graph.add_input("w", {fp32, {size, 1024}});
  graph.add_output("y", ir::matmul(x, w));
  Context context =
      build_graph(graph, {.device = cpu(), .threads = 1}).create_context({.memory_limit = 4096});
  const auto prepare = [&](std::int64_t depth) { context.prepare({{16, depth}, {depth, 1024}}); };
  prepare(64);
  EXPECT_ERROR(prepare(4096), out_of_memory, "limit");
  prepare(64);
}

TEST_P(Contexts, ArePreparedAndProfiled) {
  const Engine engine = build_layers(options(), batches(1, 8, 32));
  Context context = engine.create_context();
  context.prepare(8);
  context.prepare(3);
  expect_right(context, 8);

  const Tensor x = layers_input(8, 1).to(device());
  const Tensor y(fp32, {8, 8}, device());
  const std::vector<double> times = context.profile({x.data()}, {y.data()}, nullptr, 8);
  EXPECT_EQ(times.size(), engine.info().steps.size());
  EXPECT_GT(std::reduce(times.begin(), times.end()), 0);
  EXPECT_LT(layers_error(y, x), 1e-5);
}

TEST_P(Contexts, ReportAnIndexOutOfRangeOnce) {
  ir::Graph graph;
  const ir::Edge table = constant(graph, make_tensor(fp32, {3}, {10, 20, 30}));
  graph.add_output("y", gather(table, graph.add_input("index", {int64, {1}}), 0));
  Context context = build_graph(graph, options()).create_context();
  const Tensor bad = make_tensor(int64, {1}, {3}).to(device());
  const Tensor good = make_tensor(int64, {1}, {-1}).to(device());
  const Tensor y(fp32, {1}, device());
  EXPECT_ERROR(context.infer({bad.data()}, {y.data()}), run_failed, "out of range");
  EXPECT_ERROR(context.infer_async({bad.data()}, {y.data()}); synchronize(device(), nullptr);
               context.check(), run_failed, "out of range");
  context.infer({good.data()}, {y.data()});
  EXPECT_THAT(values_of(y), ElementsAre(30));
}

TEST_P(Contexts, FillABareBufferWithAnOutputThatHasABound) {
  const Tensor x = make_tensor(fp32, {8}, {1, 2, 3, 4, 5, 6, 7, 8}).to(device());
  const Tensor count = make_tensor(int64, {1}, {3}).to(device());
  const GuardedTensor y(fp32, {8}, device());
  Context context = build_prefix(options(), 8).create_context();
  EXPECT_TRUE(context.is_async());
  EXPECT_THAT(context.output_shapes(), ElementsAre(Shape{8}));
  EXPECT_ERROR(context.last_output_shapes(), invalid_argument, "not a run");
  context.infer({x.data(), count.data()}, {y.data()});
  EXPECT_THAT(context.last_output_shapes(), ElementsAre(Shape{3}));
  const std::vector<double> values = values_of(y.tensor());
  EXPECT_THAT(std::vector(values.begin(), values.begin() + 3), ElementsAre(2, 4, 6));
  EXPECT_TRUE(y.is_intact());
  const Tensor too_many = make_tensor(int64, {1}, {9}).to(device());
  EXPECT_ERROR(context.infer({x.data(), too_many.data()}, {y.data()}), run_failed, "outside its range");
  EXPECT_ERROR(build_prefix(options()).create_context().infer({x.data(), count.data()}, {y.data()}),
               invalid_argument, "has no bound");
}

}  // namespace
}  // namespace stoker::test
