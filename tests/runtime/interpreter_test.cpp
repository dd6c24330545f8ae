#include <stoker/cancel_scope.h>
#include <stoker/io_binding.h>

#include <atomic>
#include <future>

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

STOKER_DEVICE_SUITE(Actions);

/// A branch from one tensor like `x` to another.
template <class Make>
ir::GraphPtr branch_on(ir::Edge x, Make make) {
  const std::shared_ptr<ir::Graph> branch = x->graph->create_related();
  branch->add_output("result", make(branch->add_input("x", {x->type, x->shape})));
  return branch;
}

TEST_P(Actions, ChooseABranchByDataAndTakeItsSize) {
  ir::Graph graph;
  const ir::Edge x = graph.add_input("x", {fp32, {2}});
  const ir::Edges y = if_else(graph.add_input("doubles", {boolean, {}}), {x},
                              branch_on(x, [](ir::Edge a) { return ir::concat({a, a + 10}, 0); }),
                              branch_on(x, [](ir::Edge a) { return -a; }));
  graph.add_output("y", y[0] + 1);
  const Engine engine = build_graph(graph, options());
  EXPECT_FALSE(engine.is_async());
  Context context = engine.create_context();
  IoBinding io(context);
  io.bind_input("x", make_tensor(fp32, {2}, {1, 2}));
  for (const bool doubles : {false, true, true, false}) {
    io.bind_input("doubles", Tensor::borrow(&doubles, boolean, {}));
    io.run();
    EXPECT_EQ(values_of(io.outputs()["y"]),
              (doubles ? std::vector<double>{2, 3, 12, 13} : std::vector<double>{0, -1}));
  }
}

TEST_P(Actions, LetTemporariesThatDataSizesShareMemory) {
  constexpr std::int64_t length = 10'000;
  ir::Graph graph;
  const Dim size = read_dims(graph.add_input("size", {int64, {1}}))[0];
  ir::Edge x = cast(iota(graph, size), fp32);
  for (int i = 0; i < 20; ++i) x = cumulate(ir::Reduction::max, x, 0) + 1;
  graph.add_output("last", reduce(ir::Reduction::max, x, {0}));
  Context context =
      build_graph(graph, options()).create_context({.memory_limit = 6 * sizeof(float) * length});
  IoBinding io(context);
  for (const std::int64_t count : {length / 2, length, length / 3}) {
    io.bind_input("size", Tensor::borrow(&count, int64, {1}));
    io.run();
    EXPECT_THAT(values_of(io.outputs()["last"]), ElementsAre(count + 19));
    if (count == length) context.trim();
  }
}

TEST_P(Actions, KeepTheOrderOfStepsAroundThoseThatAreEmpty) {
  ir::Graph graph;
  const Dim size = graph.add_symbol("size", {1, 9});
  const auto running_sum = [](ir::Edge x) { return cumulate(ir::Reduction::sum, x, 0); };
  const ir::Edge first = running_sum(graph.add_input("x", {fp32, {size}}));
  const ir::Edge rest = running_sum(running_sum(slice_axis(first, 0, 1, size - 1)));
  graph.add_output("y", running_sum(ir::concat({slice_axis(first, 0, 0, 1), rest}, 0)));
  Context context = build_graph(graph, options()).create_context();
  IoBinding io(context);
  for (const bool is_long : {false, true, false, false, true}) {
    io.bind_input("x", is_long ? make_tensor(fp32, {3}, {1, 2, 3}) : make_tensor(fp32, {1}, {5}));
    io.run();
    EXPECT_EQ(values_of(io.outputs()["y"]),
              (is_long ? std::vector<double>{1, 4, 16} : std::vector<double>{5}));
  }
}

TEST_P(Actions, ChooseABranchByShapeWithoutWaiting) {
  ir::Graph graph;
  const Dim size = graph.add_symbol("size", {1, 4});
  const ir::Edge x = graph.add_input("x", {fp32, {size}});
  const ir::Edge is_short = dim_values(graph, {boolean, {}}, {shape::less(size, 3)});
  graph.add_output("y", if_else(is_short, {x}, branch_on(x, [](ir::Edge a) { return a * 2; }),
                                branch_on(x, [](ir::Edge a) { return a * 3; }))[0]);
  const Engine engine = build_graph(graph, options());
  EXPECT_TRUE(engine.is_async());
  EXPECT_THAT(values_of(run(engine, {make_tensor(fp32, {2}, {1, 2})})[0]), ElementsAre(2, 4));
  EXPECT_THAT(values_of(run(engine, {make_tensor(fp32, {3}, {1, 2, 3})})[0]), ElementsAre(3, 6, 9));
}

TEST_P(Actions, RepeatALoopAndStackItsRows) {
  Context context = build_counter(options()).create_context();
  IoBinding io(context);
  io.bind_input("x", make_tensor(fp32, {2}, {0, 0.5}));
  for (const int steps : {0, 3, 200, 0, 1}) {
    io.bind_input("steps", Tensor::from_vector<std::int64_t>({steps}, {}));
    io.run();
    std::vector<double> trace;
    for (int step = 1; step <= steps; ++step) trace.insert(trace.end(), {step + 0.0, step + 0.5});
    EXPECT_THAT(values_of(io.outputs()["last"]), ElementsAre(steps, steps + 0.5));
    EXPECT_TRUE(same_bits(io.outputs()["trace"], make_tensor(fp32, {steps, 2}, trace))) << steps;
    if (steps == 3) context.trim();
  }
}

TEST_P(Actions, CheckSizesThatComeFromData) {
  const Tensor x = random_tensor(fp32, {8}, 1);
  const Engine engine = build_prefix(options());
  EXPECT_ERROR(run(engine, {x, make_tensor(int64, {1}, {-1})}), run_failed, "the data gives -1");
  EXPECT_ERROR(run(engine, {x, make_tensor(int64, {1}, {9})}), run_failed, "the count is over 8");
  EXPECT_THAT(run(engine, {x, make_tensor(int64, {1}, {0})})[0].shape(), ElementsAre(0));
}

TEST_P(Actions, ALoopEndsWhenAnyScopeOfItsThreadSaysSo) {
  const Engine engine = build_counter(options());
  const auto count_to = [&](double steps) {
    return run(engine, {make_tensor(fp32, {2}, {0, 0}), make_tensor(int64, {}, {steps})});
  };
  int asked = 0;
  {
    const CancelScope outer([&] { return ++asked == 3; });
    const CancelScope inner([] { return false; });
    EXPECT_ERROR(count_to(1e15), cancelled, "cancelled");
  }
  count_to(5);
  EXPECT_EQ(asked, 3);
}

TEST_P(Actions, ALoopIsGuardedFromOtherThreadsAndCanBeCancelled) {
  Context context = build_counter(options()).create_context();
  IoBinding io(context);
  io.bind_input("x", make_tensor(fp32, {2}, {0, 0}));
  io.bind_input("steps", make_tensor(int64, {}, {1e15}));

  // This thread may hold the context for a moment when the other tries to start.
  std::future<ErrorCode> endless = std::async(std::launch::async, [&] {
    while (true) {
      try {
        io.run();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::invalid_argument) return error.code();
      }
    }
  });
  EXPECT_ERROR(while (true) context.check(), invalid_argument, "two threads");
  while (endless.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) context.cancel();
  EXPECT_EQ(endless.get(), ErrorCode::cancelled);

  io.bind_input("steps", make_tensor(int64, {}, {2}));
  io.run();
  EXPECT_THAT(values_of(io.outputs()["last"]), ElementsAre(2, 2));
}

}  // namespace
}  // namespace stoker::test
