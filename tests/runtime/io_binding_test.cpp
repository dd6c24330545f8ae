#include <stoker/io_binding.h>

#include <set>

#include "support/devices.h"
#include "support/errors.h"
#include "support/graphs.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(IoBindings);

IoBinding binding_for(const Engine& engine) {
  Context context = engine.create_context();
  return IoBinding(context);
}

TEST_P(IoBindings, TakeEachTensorFromEitherSide) {
  for (const Engine& engine : {build_layers(options(), batches(1, 2, 8)), build_layers(options())}) {
    IoBinding io = binding_for(engine);
    const OwnedStream stream(device());
    std::int64_t batch = 0;
    for (const Device from : {cpu(), device()}) {
      for (const Device to : {cpu(), device()}) {
        ++batch;
        const GuardedTensor x(layers_input(batch, batch), from);
        const GuardedTensor y(fp32, {batch, 8}, to);
        io.bind_input("x", x.tensor());
        io.bind_output("y", y.tensor());
        io.run(stream);
        EXPECT_EQ(io.outputs()["y"].data(), y.data());
        EXPECT_LT(layers_error(y.tensor(), x.tensor()), 1e-5);
        EXPECT_TRUE(y.is_intact());

        io.bind_output("y", to);
        io.run_async(stream);
        stream.synchronize();
        EXPECT_EQ(io.outputs()["y"].device(), to);
        EXPECT_TRUE(same_bits(io.outputs()["y"], y.tensor()));
      }
    }
  }
}

TEST_P(IoBindings, ReadAHostTensorAtEachRun) {
  IoBinding io = binding_for(build_layers(options()));
  const Tensor x(fp32, {2, 16});
  io.bind_input("x", x);
  for (int seed = 0; seed < 2; ++seed) {
    x.copy_from(layers_input(2, seed));
    io.run();
    EXPECT_LT(layers_error(io.outputs()["y"], x), 1e-5);
  }
}

TEST_P(IoBindings, HonourHostStridesAndOddAddresses) {
  IoBinding io = binding_for(build_layers(options()));
  const Tensor stored_x = random_tensor(fp32, {16, 3}, 1);
  const Tensor stored_y(fp32, {8, 3});
  const Tensor x = Tensor::borrow(stored_x.data(), fp32, {3, 16}, cpu(), {1, 3});
  const Tensor y = Tensor::borrow(stored_y.data(), fp32, {3, 8}, cpu(), {1, 3});
  io.bind_input("x", x);
  io.bind_output("y", y);
  io.run();
  EXPECT_LT(layers_error(y, x), 1e-5);

  const GuardedTensor odd_x(x, cpu(), 1);
  const GuardedTensor odd_y(fp32, {3, 8}, cpu(), 3);
  io.bind_input("x", odd_x.tensor());
  io.bind_output("y", odd_y.tensor());
  io.run();
  EXPECT_TRUE(same_bits(odd_y.tensor(), y));
}

TEST_P(IoBindings, LeaveOutputsToTheirHolders) {
  std::vector<Tensor> outputs;
  {
    IoBinding io = binding_for(build_layers(options()));
    for (int seed = 0; seed < 3; ++seed) {
      io.bind_input("x", layers_input(2, seed));
      io.run_async();
      outputs.push_back(io.outputs()["y"]);
    }
  }
  for (int seed = 0; seed < 3; ++seed) {
    EXPECT_EQ(outputs[seed].device(), device());
    EXPECT_LT(layers_error(outputs[seed], layers_input(2, seed)), 1e-5);
  }
}

TEST_P(IoBindings, ReuseOutputsThatNobodyHolds) {
  IoBinding io = binding_for(build_layers(options()));
  io.bind_input("x", layers_input(2, 1));
  std::set<void*> addresses;
  Tensor held;
  for (int i = 0; i < 20; ++i) {
    io.run();
    EXPECT_NE(io.outputs()["y"].data(), held.data());
    held = io.outputs()["y"];
    addresses.insert(held.data());
  }
  EXPECT_EQ(addresses.size(), 2);
}

TEST_P(IoBindings, SizeAnOutputByData) {
  IoBinding io = binding_for(build_prefix(options()));
  io.bind_input("x", make_tensor(fp32, {8}, {1, 2, 3, 4, 5, 6, 7, 8}));
  io.bind_input("count", make_tensor(int64, {1}, {2}));
  for (const Device side : {cpu(), device()}) {
    io.bind_output("first", side);
    io.run();
    EXPECT_THAT(values_of(io.outputs()["first"]), ElementsAre(2, 4));

    const GuardedTensor roomy(fp32, {5}, side);
    io.bind_output("first", roomy.tensor());
    io.run();
    EXPECT_EQ(io.outputs()["first"].data(), roomy.data());
    EXPECT_THAT(values_of(io.outputs()["first"]), ElementsAre(2, 4));

    const GuardedTensor tight(fp32, {1}, side);
    io.bind_output("first", tight.tensor());
    EXPECT_ERROR(io.run(), invalid_argument, "needs 8 bytes, but its buffer has 4");
    EXPECT_TRUE(tight.is_intact());
  }
}

TEST_P(IoBindings, NameWhatIsWrongAndStayUsable) {
  IoBinding io = binding_for(build_layers(options(), batches(1, 2, 4)));
  const Tensor x = layers_input(2, 1);
  EXPECT_ERROR(io.outputs(), invalid_argument, "no outputs");
  EXPECT_ERROR(io.run(), invalid_argument, "input \"x\" is not bound");
  EXPECT_ERROR(io.bind_input("y", x), invalid_argument, "there is no input \"y\": the inputs are \"x\"");
  EXPECT_ERROR(io.bind_output("z", cpu()), invalid_argument, "there is no output \"z\"");
  EXPECT_ERROR(io.bind_output("y", cuda(99)), device, "cuda:99");
  EXPECT_ERROR(io.bind_input("x", Tensor(fp16, {2, 16})), invalid_argument, "must be fp32, not fp16");
  EXPECT_ERROR(io.bind_input("x", Tensor::borrow(x.data(), fp32, {2, 16}, cuda(), {1, 2})), invalid_argument,
               "must be contiguous");
  EXPECT_ERROR(io.bind_input("x", layers_input(5, 1)); io.run(), invalid_argument, "batch 5 is outside");
  io.bind_input("x", x);
  EXPECT_ERROR(io.bind_output("y", Tensor(fp32, {3, 8}));
               io.run(), invalid_argument, "has the shape [2, 8], and its tensor has [3, 8]");

  io.clear_outputs();
  io.run();
  EXPECT_LT(layers_error(io.outputs()["y"], x), 1e-5);
  EXPECT_ERROR(io.outputs().at("x"), invalid_argument, "no tensor is named");
  io.clear_inputs();
  EXPECT_ERROR(io.run(), invalid_argument, "not bound");
}

}  // namespace
}  // namespace stoker::test
