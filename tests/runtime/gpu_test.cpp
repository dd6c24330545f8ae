// Streams, captures and kinds of memory, which only a GPU has.

#include <stoker/io_binding.h>

#include "support/devices.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;

STOKER_GPU_SUITE(Gpu);

TEST_P(Gpu, RefusesAHostPointerAndTheCpuRefusesItsPointers) {
  const Tensor x = layers_input(2, 1);
  const Tensor on_gpu = x.to(device());
  const Tensor y(fp32, {2, 8}, device());
  Context context = build_layers(options()).create_context();
  EXPECT_ERROR(context.infer({x.data()}, {y.data()}, nullptr, 2), invalid_argument,
               "input \"x\": the pointer is to host memory");
  EXPECT_ERROR(context.infer({on_gpu.data()}, {x.data()}, nullptr, 2), invalid_argument,
               "output \"y\": the pointer is to host memory");
  context.infer({on_gpu.data()}, {y.data()}, nullptr, 2);
  EXPECT_LT(layers_error(y, x), 1e-5);

  Context on_cpu = build_layers({.device = cpu()}).create_context();
  EXPECT_ERROR(on_cpu.infer({x.data()}, {y.data()}, nullptr, 2), invalid_argument,
               "memory on cuda:0, and the engine is on cpu");
  IoBinding io(on_cpu);
  io.bind_input("x", on_gpu);
  io.bind_output("y", device());
  io.run();
  EXPECT_EQ(io.outputs()["y"].device(), device());
  EXPECT_LT(layers_error(io.outputs()["y"], x), 1e-5);
}

TEST_P(Gpu, TakesPinnedAndManagedMemory) {
  const CurrentGpu current;
  const std::shared_ptr<std::byte> pinned = gpu::allocate_pinned(current.context, 128);
  const std::shared_ptr<void> managed = allocate_managed(64);
  const Tensor x = Tensor::borrow(pinned.get(), fp32, {2, 16});
  x.copy_from(layers_input(2, 1));
  build_layers(options()).create_context().infer({pinned.get()}, {managed.get()}, nullptr, 2);
  EXPECT_LT(layers_error(Tensor::borrow(managed.get(), fp32, {2, 8}, device()), x), 1e-5);
}

TEST_P(Gpu, RunsInsideTheCallersCapture) {
  const CurrentGpu current;
  const Engine engine = build_layers(options(), batches(1, 4, 8));
  const OwnedStream stream(device());
  for (const int offset : {0, 4}) {
    Context context = engine.create_context();
    const GuardedTensor x(fp32, {3, 16}, device(), offset);
    const GuardedTensor y(fp32, {3, 8}, device(), offset);
    const gpu::UniqueGraphExec graph =
        capture(stream, [&] { context.infer_async({x.data()}, {y.data()}, stream, 3); });
    for (int seed = 0; seed < 2; ++seed) {
      x.tensor().copy_from(layers_input(3, seed));
      launch(graph, stream);
      stream.synchronize();
      EXPECT_LT(layers_error(y.tensor(), x.tensor()), 1e-5);
      EXPECT_TRUE(y.is_intact());
    }
  }
}

TEST_P(Gpu, RefusesACaptureThatCannotWorkAndLeavesItWhole) {
  const CurrentGpu current;
  Context open = build_layers(options()).create_context();
  Context ranged = build_layers(options(), batches(1, 4, 8)).create_context();
  const OwnedStream stream(device());
  const Tensor x = layers_input(3, 1).to(device());
  const GuardedTensor y(fp32, {3, 8}, device());
  IoBinding io(ranged);
  io.bind_input("x", x);
  const gpu::UniqueGraphExec graph = capture(stream, [&] {
    EXPECT_ERROR(open.infer_async({x.data()}, {y.data()}, stream, 3), invalid_argument, "no stated range");
    EXPECT_ERROR(ranged.infer({x.data()}, {y.data()}, stream, 3), invalid_argument, "a run that waits");
    EXPECT_ERROR(io.run_async(stream), invalid_argument, "copies or allocates");
    io.bind_output("y", y.tensor());
    io.run_async(stream);
  });
  launch(graph, stream);
  stream.synchronize();
  EXPECT_LT(layers_error(y.tensor(), x), 1e-5);
}

TEST_P(Gpu, OrdersRunsOnDifferentStreams) {
  const CurrentGpu current;
  Context context = build_layers(options(), batches(1, 4, 8)).create_context();
  const Tensor early = layers_input(4, 1).to(device());
  const Tensor late = layers_input(4, 2).to(device());
  const Tensor y(fp32, {4, 8}, device());
  context.prepare(4);
  {
    const OwnedStream short_lived(device());
    delay(short_lived);
    context.infer_async({early.data()}, {y.data()}, short_lived, 4);
  }
  context.infer(std::vector{late.data()}, std::vector{y.data()}, OwnedStream(device()), 4);
  context.trim();
  EXPECT_LT(layers_error(y, late), 1e-5);
}

TEST_P(Gpu, FinishesQueuedWorkWhenAllIsDestroyed) {
  const CurrentGpu current;
  const OwnedStream stream(device());
  const Tensor x = layers_input(4, 1).to(device());
  const GuardedTensor y(fp32, {4, 8}, device());
  {
    Context context = build_layers(options(), batches(1, 4, 8)).create_context();
    delay(stream);
    context.infer_async({x.data()}, {y.data()}, stream, 4);
  }
  EXPECT_LT(layers_error(y.tensor(), x), 1e-5);
}

}  // namespace
}  // namespace stoker::test
