#include <stoker/stoker.h>

#include <cmath>
#include <functional>

#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/onnx_writer.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using Node = Network::Node;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(Networks);

Network lenet5() {
  Network net;
  std::uint32_t seed = 0;
  const auto weights = [&](const Shape& shape) {
    return net.constant(random_tensor(fp32, shape, ++seed, -0.2, 0.2));
  };
  const auto stage = [&](const Node& x, std::int64_t from, std::int64_t to) {
    const Node taps = weights({to, from, 5, 5});
    return net.max_pool(net.relu(net.conv(x, taps, weights({to}))), {2, 2});
  };
  const auto dense = [&](const Node& x, std::int64_t from, std::int64_t to) {
    const Node matrix = weights({to, from});
    return net.linear(x, matrix, weights({to}));
  };
  const Node features = net.flatten(stage(stage(net.add_input("in", fp32, {1, 1, 32, 32}), 1, 6), 6, 16));
  net.add_output("out",
                 net.softmax(dense(net.relu(dense(net.relu(dense(features, 400, 120)), 120, 84)), 84, 10)));
  return net;
}

TEST_P(Networks, LeNetSurvivesAFileAndMemory) {
  const Engine built = build(lenet5(), options());
  const TemporaryFolder folder;
  built.save(folder / "lenet.plan");
  const Tensor image = random_tensor(fp32, {1, 1, 32, 32}, 100);
  const Tensor expected = run(built, {image})[0];
  EXPECT_THAT(expected.shape(), ElementsAre(1, 10));
  EXPECT_LT(relative_error(expected, run(build(lenet5(), {.device = cpu()}), {image})[0]), 1e-4);

  for (const Engine& loaded : {Engine::load(folder / "lenet.plan"), Engine::load(built.serialize())}) {
    EXPECT_TRUE(same_bits(run(loaded, {image})[0], expected));
    EXPECT_EQ(loaded.info(), built.info());
    EXPECT_EQ(loaded.bindings().size(), 2);
    EXPECT_EQ(loaded.binding_index("in"), 0);
    EXPECT_EQ(loaded.binding_index("out"), 1);
    EXPECT_EQ(loaded.binding(3), std::nullopt);
  }
}

TEST_P(Networks, AParsedOneIsExtendedAtBothEnds) {
  const Network parsed = Network::parse(OnnxWriter()
                                            .input("image", OnnxWriter::Type::fp32, {"batch", 3, 1, 2})
                                            .node("GlobalAveragePool", {"image"}, "means")
                                            .output("means")
                                            .finish());
  Network net;
  const Node frame = net.add_input("frame", uint8, {dynamic, 1, 2, 3});
  const Node means =
      net.flatten(net.call(parsed, {net.transpose(net.cast(frame, fp32) / 255, {0, 3, 1, 2})})[0]);
  net.add_output("means", means);
  net.add_output("brightest", net.argmax(means, 1));

  const std::vector<Tensor> y =
      run(build(net, options()),
          {make_tensor(uint8, {2, 1, 2, 3}, {255, 0, 51, 255, 102, 51, 0, 0, 255, 0, 0, 0})});
  EXPECT_LT(relative_error(y[0], make_tensor(fp32, {2, 3}, {1, 0.2, 0.2, 0, 0, 0.5})), 1e-6);
  EXPECT_THAT(values_of(y[1]), ElementsAre(0, 2));
}

TEST_P(Networks, PortsAreChosenRenamedAndRemoved) {
  Network net = Network::parse(add_relu_model(), {.outputs = {"y", "sum"}});
  net.add_output("twice", net.output("y") * 2);
  net.remove_output("y");
  net.rename("a", "left");
  net.rename("sum", "total");
  net.set_metadata("purpose", "test");
  EXPECT_THAT(net.input_names(), ElementsAre("left", "b"));
  EXPECT_THAT(net.input("left").shape(), ElementsAre(dynamic, 3));

  BuildOptions shaped = options();
  shaped.shapes["left"] = {{1, 3}, {2, 3}, {4, 3}};
  shaped.io_types = {{"b", int32}, {"twice", fp16}};
  const Engine engine = build(net, shaped);
  EXPECT_EQ(engine.bindings()[1].range, shaped.shapes["left"]);
  EXPECT_EQ(engine.binding_index("total"), 2);
  EXPECT_EQ(engine.metadata().at("purpose"), "test");
  const std::vector<Tensor> y =
      run(engine, {make_tensor(fp32, {1, 3}, {1, -5, 0.5}), make_tensor(int32, {1, 3}, {1, 2, 3})});
  EXPECT_THAT(values_of(y[0]), ElementsAre(2, -3, 3.5));
  EXPECT_TRUE(same_bits(y[1], make_tensor(fp16, {1, 3}, {4, 0, 7})));
}

TEST(Network, IsNotSavedOverTheFileThatItWasParsedFrom) {
  const TemporaryFolder folder;
  const Engine engine =
      build(Network::parse(folder.write("model.onnx", add_relu_model())), {.device = cpu()});
  EXPECT_ERROR(engine.save(folder / "model.onnx"), invalid_argument, "a file of the model");
}

TEST(Network, RefusesToBuildFromAFileThatWasOverwritten) {
  const TemporaryFolder folder;
  const Network parsed = Network::parse(folder.write("model.onnx", add_relu_model()));
  Network outer;
  const Node x = outer.add_input("x", fp32, {1, 3});
  outer.add_output("y", outer.call(parsed, {x, x})[0]);
  std::filesystem::resize_file(folder / "model.onnx", 1);
  EXPECT_ERROR(build(parsed, {.device = cpu()}), io, "has been overwritten");
  EXPECT_ERROR(build(outer, {.device = cpu()}), io, "has been overwritten");
}

TEST_P(Networks, OperatorsGiveTheirResults) {
  Network net;
  const Node x = net.add_input("x", fp32, {2, 2});
  const Node image = net.reshape(x, {1, 1, 2, -1});
  const auto floats = [&](const Shape& shape, const std::vector<double>& values) {
    return net.constant(make_tensor(fp32, shape, values));
  };
  const Node two = floats({}, {2});
  const std::vector<std::pair<Node, std::vector<double>>> cases{
      {(-x + 1) * x - x / two, {-0.5, -3, -7.5, -14}},
      {net.log(net.exp(net.sqrt(net.abs(-x * x)))), {1, 2, 3, 4}},
      {net.sigmoid(x - 1) * 2 - net.tanh((x - 1) / 2), {1, 1, 1, 1}},
      {net.gelu((x - 1) * 10), {0, 10, 20, 30}},
      {net.clamp(x, 2, 3) + net.minimum(x, two) + net.maximum(x, two), {5, 6, 8, 9}},
      {net.select(net.less(x, two), x, net.cast(net.equal(x, two), fp32) * 7), {1, 7, 0, 0}},
      {net.concat({net.slice(x, 1, -1, 2), net.reshape(x, {0, 2})}, -1), {2, 1, 2, 4, 3, 4}},
      {net.pad(x, {0, 1}, {0, 0}, 9), {9, 1, 2, 9, 3, 4}},
      {net.take(x, net.constant(make_tensor(int64, {1}, {-1})), 1), {2, 4}},
      {net.sum(x, {0}) + net.mean(x, {-1}) + net.max(x, {0, 1}), {9.5, 13.5}},
      {net.softmax(net.log(x), 0), {0.25, 1.0 / 3, 0.75, 2.0 / 3}},
      {net.layer_norm(x, floats({2}, {2, 3}), floats({2}, {0, 1}), 0), {-2, 4, -2, 4}},
      {net.matmul(x, x), {7, 10, 15, 22}},
      {net.linear(x, floats({1, 2}, {10, 1}), floats({1}, {0.5})), {12.5, 34.5}},
      {net.conv(image, floats({1, 1, 2, 2}, {1, 10, 100, 1000}), floats({1}, {0.5}),
                {.strides = {2, 2}, .padding = {1, 1}}),
       {1000.5, 200.5, 30.5, 4.5}},
      {net.max_pool(image, {1, 2}), {2, 4}},
      {net.average_pool(image, {2, 2}, {.padding = {0, 1}}), {1, 1.5}},
  };
  for (std::size_t i = 0; i < cases.size(); ++i) net.add_output("y" + std::to_string(i), cases[i].first);
  const std::vector<Tensor> y = run(build(net, options()), {make_tensor(fp32, {2, 2}, {1, 2, 3, 4})});
  for (std::size_t i = 0; i < cases.size(); ++i)
    EXPECT_LT(relative_error(values_of(y[i]), cases[i].second), 1e-5) << "case " << i;
}

TEST(Network, NamesWhatIsWrong) {
  Network net;
  Network other;
  const Node x = net.add_input("x", fp32, {2, 3});
  const Node foreign = other.add_input("x", fp32, {2, 3});
  EXPECT_ERROR(net.add_input("x", fp32, {1}), invalid_argument, "already has");
  EXPECT_ERROR(net.add_input("z", fp32, {-2}), invalid_argument, "negative");
  EXPECT_ERROR(net.output("x"), invalid_argument, "there is no output \"x\"");
  EXPECT_ERROR(net.relu(foreign), invalid_argument, "another network");
  EXPECT_ERROR(x + foreign, invalid_model, "another graph");
  EXPECT_ERROR(net.matmul(x, x), invalid_model, "matmul: ");
  EXPECT_ERROR(net.reshape(x, {4, -1}), invalid_model, "reshape: ");
  EXPECT_ERROR(net.max_pool(x, {2, 2}), invalid_model, "must have rank 4");
  EXPECT_ERROR(net.max_pool(net.reshape(x, {1, 2, 3}), {2}, {.strides = {0}}), invalid_model, "too small");
  EXPECT_ERROR(net.call(other, {}), invalid_argument, "takes 1 inputs");
  EXPECT_ERROR(build(net, {.device = cpu()}), invalid_model, "no outputs");
  net.add_output("y", x + 1);
  EXPECT_THAT(
      values_of(run(build(net, {.device = cpu()}), {make_tensor(fp32, {2, 3}, {1, 2, 3, 4, 5, 6})})[0]),
      ElementsAre(2, 3, 4, 5, 6, 7));
}

}  // namespace
}  // namespace stoker::test
