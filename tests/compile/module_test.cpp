#include <stoker/stoker.h>

#include <atomic>
#include <thread>

#include "support/devices.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/onnx_writer.h"
#include "support/readers.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;
using Type = OnnxWriter::Type;
using testing::ElementsAre;

STOKER_DEVICE_SUITE(Modules);

bool adds_rightly(const Module& module, int batch) {
  const Tensor a = random_tensor(fp32, {batch, 3}, batch);
  std::vector<double> expected = values_of(a);
  for (double& value : expected) value = std::max(2 * value, 0.0);
  return values_of(module.forward({a, a})) == expected;
}

TEST_P(Modules, BuildOnceMoreForASecondSizeAndNotForAThird) {
  const Module module = Module::load(add_relu_model(), options());
  EXPECT_THAT(module.input_names(), ElementsAre("a", "b"));
  for (const auto& [batch, builds] : {std::pair{2, 1}, {2, 1}, {5, 2}, {9, 2}, {1, 2}, {0, 2}, {2, 2}}) {
    EXPECT_TRUE(adds_rightly(module, batch)) << batch;
    EXPECT_EQ(module.build_count(), builds) << batch;
  }
}

TEST_P(Modules, LoadFromAFileOrAReaderAndAnswerWhereTheInputsAre) {
  const std::vector<std::byte> bytes = add_relu_model();
  const TemporaryFolder folder;
  TrickleReader reader(bytes, 7);
  const Tensor x = make_tensor(fp32, {1, 3}, {1, -2, 3});
  for (const Module& module :
       {Module::load(folder.write("model", bytes), options()), Module::load(reader, options())}) {
    EXPECT_EQ(module.run({{"b", x}, {"a", x}})["y"].device(), cpu());
    const Tensor y = module.run({{"a", x.to(device())}, {"b", x}})["y"];
    EXPECT_EQ(y.device(), device());
    EXPECT_THAT(values_of(y), ElementsAre(2, 0, 6));
    EXPECT_EQ(module.build_count(), 1);
  }
}

TEST_P(Modules, RebuildWhenDimensionsThatWereEqualPart) {
  const Module module = Module::load(OnnxWriter()
                                         .input("a", Type::fp32, {"n"})
                                         .input("b", Type::fp32, {"n"})
                                         .node("Add", {"a", "b"}, "y")
                                         .output("y")
                                         .finish(),
                                     options());
  const auto ones = [](int size) { return make_tensor(fp32, {size}, std::vector<double>(size, 1)); };
  module.forward({ones(2), ones(2)});
  module.forward({ones(3), ones(3)});
  EXPECT_THAT(values_of(module.forward({ones(3), ones(1)})), ElementsAre(2, 2, 2));
  const int builds = module.build_count();
  EXPECT_THROW(module.forward({ones(3), ones(2)}), Error);
  EXPECT_EQ(module.build_count(), builds);
}

TEST(Module, KeepsABoundedCacheByTheValuesThatDecideStructure) {
  const Module module = Module::load(OnnxWriter()
                                         .input("x", Type::fp32, {2, 2})
                                         .input("axes", Type::int64, {"n"})
                                         .node("Unsqueeze", {"x", "axes"}, "y")
                                         .output("y")
                                         .finish(),
                                     {.device = cpu()});
  const Tensor x = random_tensor(fp32, {2, 2}, 1);
  const auto shape_with = [&](const std::vector<std::int64_t>& axes) {
    return module.forward({x, Tensor::from_vector(axes, {std::ssize(axes)})}).shape();
  };
  EXPECT_THAT(shape_with({0}), ElementsAre(1, 2, 2));
  EXPECT_THAT(shape_with({2}), ElementsAre(2, 2, 1));
  EXPECT_THAT(shape_with({0}), ElementsAre(1, 2, 2));
  EXPECT_EQ(module.build_count(), 2);

  // Twenty-four more push out the one that is not used meanwhile.
  std::vector<std::int64_t> axes{0, 1, 2, 3};
  do {
    EXPECT_THAT(shape_with(axes), ElementsAre(1, 1, 1, 1, 2, 2));
    shape_with({0});
  } while (std::ranges::next_permutation(axes).found);
  EXPECT_EQ(module.build_count(), 26);
  shape_with({2});
  EXPECT_EQ(module.build_count(), 27);
}

TEST_P(Modules, AreSharedByThreads) {
  BuildOptions one_thread = options();
  one_thread.threads = 1;
  const Module module = Module::load(add_relu_model(), one_thread);
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    for (int thread = 0; thread < 6; ++thread) {
      threads.emplace_back([&, thread] {
        for (int i = 0; i < 20; ++i) right += adds_rightly(module, 1 + (thread + i) % 7) ? 1 : 0;
      });
    }
  }
  EXPECT_EQ(right, 6 * 20);
  EXPECT_EQ(module.build_count(), 2);
}

TEST_P(Modules, TakeNumbersListsAndKeywordsForAnOnnxModel) {
  const Module module = Module::load(add_relu_model(), options());
  const Tensor x = make_tensor(fp32, {1, 3}, {1, -2, 3});
  const Value sum = make_tensor(fp32, {1, 3}, {1.5, 0, 4});
  EXPECT_EQ(module.forward({x, list(list(0.5, 1, 1))}), sum);
  EXPECT_EQ(module.forward({x}, {{"b", list(tuple(0.5, 1, true))}}), sum);
  EXPECT_EQ(module.build_count(), 1);
  EXPECT_ERROR(module.forward({x, list(list(1), list(1, 2))}), invalid_argument, "equal length");
  EXPECT_ERROR(module.forward({x, "text"}), invalid_argument, "input \"b\"");
  EXPECT_ERROR(module.call("encode", {x}), invalid_argument, "no method \"encode\"");
}

TEST(Module, TakesNoTensorsForASequenceByTheirNames) {
  const Module module = Module::load(OnnxWriter()
                                         .input("x", Type::fp32, {1})
                                         .input("sizes", Type::int64, {1, 1})
                                         .node("Neg", {"x"}, "y[data]")
                                         .node("Abs", {"sizes"}, "y[shapes]")
                                         .output("y[data]")
                                         .output("y[shapes]")
                                         .finish(),
                                     {.device = cpu()});
  const Tensor sizes = make_tensor(int64, {1, 1}, {1000});
  EXPECT_EQ(module.call("forward", {make_tensor(fp32, {1}, {2}), sizes}),
            tuple(make_tensor(fp32, {1}, {-2}), sizes));
}

TEST(Module, NamesWhatIsWrongAndStaysUsable) {
  const Module module = Module::load(add_relu_model(), {.device = cpu()});
  const Tensor x = random_tensor(fp32, {1, 3}, 1);
  EXPECT_TRUE(adds_rightly(module, 1));
  EXPECT_ERROR(module.forward({x}), invalid_argument, "takes 2 inputs, not 1");
  EXPECT_ERROR(module.run({{"a", x}}), invalid_argument, "input \"b\" is missing");
  EXPECT_ERROR(module.run({{"a", x}, {"c", x}}), invalid_argument, "there is no input \"c\"");
  EXPECT_ERROR(module.run({{"a", x}, {"a", x}}), invalid_argument, "input \"a\" is given twice");
  EXPECT_ERROR(module.forward({x, Tensor(int32, {1, 3})}), invalid_argument, "int32");
  EXPECT_ERROR(module.forward({x, Tensor(fp32, {1, 4})}), invalid_argument, "\"b\"");
  EXPECT_ERROR(Module::load(add_relu_model(), {.shapes = {{"a", {1, 3}}}}), invalid_argument,
               "from each call");
  EXPECT_TRUE(adds_rightly(module, 1));
  EXPECT_EQ(module.build_count(), 1);
}

}  // namespace
}  // namespace stoker::test
