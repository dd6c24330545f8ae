// Each kernel is compared with the primitives that define it, which the other tests cover.

#include <limits>

#include "base/data_type.h"
#include "cpu/trial.h"
#include "ir/composite.h"

namespace stoker::cpu_test {
namespace {

DataType any_float(Trial& trial) {
  return trial.one_of(
      {DataType::fp32, DataType::fp32, DataType::fp32, DataType::fp16, DataType::bf16, DataType::fp64});
}

testing::AssertionResult agrees_with_definition(Trial& trial, Edge kernel, Edge definition) {
  const std::vector<Array> results = trial.run({kernel, definition});
  const DataType type = kernel->type;
  return agree(results[0], results[1],
               type == DataType::bf16   ? 0x1p-7
               : type == DataType::fp16 ? 0x1p-10
                                        : 1e-5);
}

TEST(CpuComposite, SoftmaxAlongAnyAxis) {
  for (int seed = 0; seed < 90; ++seed) {
    Trial trial(seed);
    const Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    Array x = trial.reals(any_float(trial), shape, trial.one_of({1, 100}));
    if (x.size() > 0 && trial.chance(0.3)) {
      x.set(Shape(shape.size()), trial.one_of({-1.0, 1.0, 0.0}) * std::numeric_limits<double>::infinity());
    }
    const Edge y = (seed % 3 == 0 ? ir::log_softmax : ir::softmax)(
        trial.strided(x), static_cast<int>(trial.between(0, std::ssize(shape) - 1)));
    ASSERT_TRUE(agrees_with_definition(trial, y, ir::expand(y)));
  }
}

TEST(CpuComposite, NormalizeAlongAnyAxis) {
  for (int seed = 0; seed < 90; ++seed) {
    Trial trial(seed);
    const Shape shape = seed < 3 ? Shape{50, 300} : trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const Edge x = trial.strided(trial.reals(trial.one_of({DataType::fp32, DataType::fp64}), shape, 100));
    const Edge y =
        ir::normalize(x, static_cast<int>(trial.between(0, std::ssize(shape) - 1)), 100, trial.chance(0.5));
    const Edge scale = trial.input(trial.reals(x->type, {shape.back()}));
    const Edge bias = trial.input(trial.reals(x->type, {shape.back()}));
    const bool is_affine = trial.chance(0.7);
    const auto finish = [&](Edge normalized) { return is_affine ? normalized * scale + bias : normalized; };
    ASSERT_TRUE(agrees_with_definition(trial, finish(y), finish(ir::expand(y))));
  }
}

TEST(CpuComposite, HalvesAreNormalizedInFp32) {
  Trial trial(0);
  const Edge y = ir::normalize(trial.input(trial.reals(DataType::fp16, {3, 256}, 1000)), 1, 1e-5, true);
  EXPECT_TRUE(agrees_with_definition(trial, y, ir::expand(y)));
}

Array any_mask(Trial& trial, DataType type, Shape shape) {
  for (Index& size : shape) size = trial.chance(0.4) ? 1 : size;
  const double hidden =
      trial.chance(0.5) ? std::numeric_limits<float>::lowest() : -std::numeric_limits<double>::infinity();
  const Array bias = trial.reals(type, shape);
  const Index length = trial.chance(0.5) ? shape[3] : trial.between(0, shape[3]),
              slope = trial.between(-1, 1);
  return {type, shape, [&](const Shape& i) {
            const bool is_past_end = i[3] >= length + slope * i[2] + i[0];
            return i[2] == 1 || is_past_end || trial.chance(0.2) ? hidden : bias.at(i);
          }};
}

TEST(CpuComposite, AttentionWithGroupsMasksAndLongSequences) {
  for (int seed = 0; seed < 120; ++seed) {
    Trial trial(seed);
    const DataType type = any_float(trial);
    const Index batch = trial.between(1, 2);
    const Index groups = trial.between(1, 2);
    const Index heads = groups * trial.between(1, 2);
    const auto queries = trial.one_of<Index>({1, 1, 3, 5, 17, 70, 150});
    const auto keys = trial.one_of<Index>({0, 7, 7, 70, 150, 150});
    const auto depth = trial.one_of<Index>({3, 8, 20});
    trial.input(trial.reals(type, {heads, groups}), true);  // Keeps these sizes from becoming symbols.
    const auto place = [&, is_dense = trial.chance(0.5)](const Array& x) {
      return is_dense ? trial.input(x) : trial.strided(x);
    };
    const auto operand = [&](const Shape& shape) { return place(trial.reals(type, shape)); };
    const Edge q = operand({batch, heads, queries, depth});
    const Edge k = operand({batch, groups, keys, depth});
    const Edge v = operand({batch, groups, keys, trial.one_of<Index>({3, 9, 67})});
    const Edge bias =
        trial.chance(0.6) ? place(any_mask(trial, type, {batch, heads, queries, keys})) : nullptr;
    const Edge y = ir::attention(q, k, v, bias, {0.4, trial.chance(0.5)});
    const ir::Axes order = trial.any_order(4);
    ASSERT_TRUE(agrees_with_definition(trial, ir::transpose(y, order), ir::transpose(ir::expand(y), order)));
  }
}

TEST(CpuComposite, AttentionOverHeadsTooLongToGatherWhole) {
  Trial trial(0);
  const auto heads = [&](Index length) {
    return ir::transpose(trial.input(trial.reals(DataType::fp32, {1, length, 2, 128}), true), {0, 2, 1, 3});
  };
  const Edge q = heads(140);
  const Edge k = heads(4200);
  const Edge y = ir::attention(q, k, heads(4200), nullptr, {0.1});
  EXPECT_TRUE(agrees_with_definition(trial, y, ir::expand(y)));
}

// The factors are exact in bf16, so only the weights of the values are rounded.
TEST(CpuComposite, AttentionUnderBf16) {
  for (int seed = 0; seed < 36; seed += 3) {
    Trial trial(seed);
    const auto queries = trial.one_of<Index>({17, 70});
    const auto keys = trial.one_of<Index>({7, 70, 151});
    const auto depth = trial.one_of<Index>({3, 20, 64});
    const auto operand = [&](const Shape& shape) {
      return trial.input(trial.integers(DataType::fp32, shape, -1, 1), true);
    };
    const Edge q = operand({1, 2, queries, depth});
    const Edge k = operand({1, 2, keys, depth});
    const Edge v = operand({1, 2, keys, trial.one_of<Index>({3, 32, 67})});
    const Edge bias =
        trial.chance(0.5) ? trial.input(any_mask(trial, q->type, {1, 2, queries, keys}), true) : nullptr;
    const Edge y = ir::attention(q, k, v, bias, {0.4, trial.chance(0.5)});
    const std::vector<Array> results = trial.run({y, ir::expand(y)}, Precision::bf16);
    ASSERT_TRUE(agree(results[0], results[1], 0x1p-8));
  }
}

}  // namespace
}  // namespace stoker::cpu_test
