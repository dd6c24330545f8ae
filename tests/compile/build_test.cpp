#include <stoker/stoker.h>

#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/onnx_writer.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;

STOKER_DEVICE_SUITE(Builds);

TEST_P(Builds, TakeAFileByItsContentWithShapesAndTypes) {
  const TemporaryFolder folder;
  BuildOptions shaped = options();
  shaped.shapes["a"] = {{1, 3}, {2, 3}, {4, 3}};
  shaped.io_types = {{"a", fp16}, {"y", uint8}};
  const Engine engine = build(folder.write("model.bin", add_relu_model()), shaped);
  EXPECT_EQ(engine.batch(), (BatchRange{1, 2, 4}));
  const Tensor y =
      run(engine, {make_tensor(fp16, {1, 3}, {1, -5, 300}), make_tensor(fp32, {1, 3}, {1, 2, 3})})[0];
  EXPECT_TRUE(same_bits(y, make_tensor(uint8, {1, 3}, {2, 0, 255})));
}

TEST(Build, ReportsTheDeviceThatItChooses) {
  std::string messages;
  set_log_callback([&](LogLevel, std::string_view message) { messages += message; });
  const Engine engine = build(add_relu_model(), {.tune = false});
  set_log_callback({});
  EXPECT_EQ(engine.device(), default_device());
  EXPECT_THAT(messages, testing::HasSubstr("using " + to_string(default_device())));
}

TEST(Build, ForANamedGpuNeedsNone) {
  const Engine engine = build(add_relu_model(), {.gpu = "sm_87"});
  EXPECT_FALSE(engine.can_run());
  const PlanInfo info = Engine::inspect(engine.serialize());
  EXPECT_EQ(info.target, "sm_87");
  EXPECT_EQ(info.steps.size(), 1);
}

TEST(Build, SaysWhatAFileIsWhenItIsNoModel) {
  const TemporaryFolder folder;
  const BuildOptions options{.device = cpu()};
  EXPECT_ERROR(build(folder / "missing.onnx", options), io, "missing.onnx: cannot open");
  EXPECT_ERROR(build(folder.write("notes.onnx", bytes_of("some notes")), options), invalid_model,
               "notes.onnx: this is not an ONNX, TorchScript or torch.export model");
  EXPECT_ERROR(build(bytes_of(""), options), invalid_model, "empty");
  EXPECT_ERROR(build(bytes_of("ftrt and so on"), options), invalid_model, "TensorRT engine");
  EXPECT_ERROR(build(bytes_of("version https://git-lfs.github.com/spec/v1"), options), invalid_model,
               "Git LFS");
  EXPECT_ERROR(build(build(add_relu_model(), options).serialize(), options), invalid_model, "it is a plan");
}

TEST(Build, ListsUnsupportedOperatorsAllAtOnce) {
  const std::vector<std::byte> model = OnnxWriter()
                                           .input("x", OnnxWriter::Type::fp32, {1})
                                           .node("Mystery", {"x"}, "a")
                                           .node("Enigma", {"a"}, "b")
                                           .output("b")
                                           .finish();
  for (const char* text : {"Mystery", "make_a", "Enigma", "make_b"})
    EXPECT_ERROR(build(model, {.device = cpu()}), unsupported, text);
}

TEST(Build, ChecksItsOptions) {
  const std::vector<std::byte> model = add_relu_model();
  const Network network = Network::parse(model);
  const auto with_shapes = [&](std::map<std::string, ShapeRange> shapes) {
    build(network, {.device = cpu(), .shapes = std::move(shapes)});
  };
  EXPECT_ERROR(build(model, {.device = cuda(99)}), device, "cuda:99 is not available");
  EXPECT_ERROR(build(model, {.device = cpu(), .gpu = "sm_87"}), invalid_argument, "the device is the CPU");
  EXPECT_ERROR(build(model, {.threads = -1}), invalid_argument, "threads");
  EXPECT_ERROR(build(model, {.device = cpu(), .io_types = {{"z", fp16}}}), invalid_argument,
               "a type is given for \"z\"");
  EXPECT_ERROR(with_shapes({{"y", {1, 3}}}), invalid_argument, "a shape is given for \"y\"");
  EXPECT_ERROR(with_shapes({{"a", {1}}}), invalid_argument, "another rank");
  EXPECT_ERROR(with_shapes({{"a", {1, 4}}}), invalid_argument,
               "input \"a\": dimension 1: the model allows 3..3");
  EXPECT_ERROR(with_shapes({{"a", ShapeRange({4, 3}, {2, 3}, {8, 3})}}), invalid_argument, "4:2:8 is not");
  EXPECT_ERROR(with_shapes({{"a", {1, 3}}, {"b", {2, 3}}}), invalid_argument, "another range");
}

}  // namespace
}  // namespace stoker::test
