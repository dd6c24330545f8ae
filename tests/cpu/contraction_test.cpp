#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "base/data_type.h"
#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using ir::Opcode;

DataType any_number_type(Trial& trial) {
  const DataType type = trial.any_type();
  return type == DataType::boolean || trial.chance(0.6) ? DataType::fp32 : type;
}

// The references index flat doubles, since the tests are built without optimisation.
std::vector<double> doubles(const Array& array) {
  std::vector<double> values(array.size());
  for (Index i = 0; i < array.size(); ++i) values[i] = array[i];
  return values;
}

Array matmul_reference(const Array& a, const Array& b, const Shape& shape) {
  const std::vector<double> left = doubles(a), right = doubles(b);
  const Index depth = a.shape.back();
  const Index columns = shape.back();
  const auto matrix_of = [](const Shape& dims, const Shape& index) {
    Index matrix = 0;
    for (std::size_t axis = 0; axis + 2 < dims.size(); ++axis)
      matrix = matrix * dims[axis] + index[axis] % dims[axis];
    return matrix;
  };
  return {a.type, shape, [&](const Shape& i) {
            const double* row =
                left.data() + (matrix_of(a.shape, i) * shape[shape.size() - 2] + i[i.size() - 2]) * depth;
            const double* column = right.data() + matrix_of(b.shape, i) * depth * columns + i.back();
            double sum = 0;
            for (Index k = 0; k < depth; ++k) sum += row[k] * column[k * columns];
            return sum;
          }};
}

Array conv_reference(const Array& x, const Array& weights, const std::vector<ir::Sliding>& axes, Index groups,
                     const Shape& shape) {
  const std::vector<double> left = doubles(x), right = doubles(weights);
  const Index depth = weights.shape.back();
  const Index filters = shape.back();
  const Index filter_size = weights.size() / filters;
  Array result(x.type, shape);
  for_each_index(with(shape, static_cast<int>(axes.size()) + 1, 1), [&](Shape index) {
    std::vector<double> sums(filters);
    Index tap_start = -depth;
    for_each_index({weights.shape.begin() + 1, weights.shape.end() - 1}, [&](const Shape& tap) {
      tap_start += depth;
      Index pixel = index[0];
      for (std::size_t i = 0; i < axes.size(); ++i) {
        const Index at = index[i + 1] * axes[i].stride + tap[i] * axes[i].dilation - axes[i].before;
        if (at < 0 || at >= x.shape[i + 1]) return;
        pixel = pixel * x.shape[i + 1] + at;
      }
      for (Index filter = 0; filter < filters; ++filter) {
        const double* from = left.data() + (pixel * groups + filter / (filters / groups)) * depth;
        const double* by = right.data() + filter * filter_size + tap_start;
        double sum = 0;
        for (Index c = 0; c < depth; ++c) sum += from[c] * by[c];
        sums[filter] += sum;
      }
    });
    for (; index.back() < filters; ++index.back()) result.set(index, sums[index.back()]);
  });
  return result;
}

// Follows a contraction of fp32 with a few of the things that networks do next.
void add_epilogue(Trial& trial, Edge& y, Array& expected) {
  for (Index steps = y->type == DataType::fp32 ? trial.between(0, 4) : 0; steps > 0; --steps) {
    Shape shape = trial.one_of<Shape>({{},
                                       {expected.shape.back()},
                                       expected.shape,
                                       with(expected.shape, y->rank() - 2, 1),
                                       with(expected.shape, y->rank() - 1, 1)});
    const Opcode opcode = trial.one_of({Opcode::add, Opcode::add, Opcode::min, Opcode::max, Opcode::mul});
    const Array other = trial.integers(y->type, shape);
    const Dims dims(y->shape.end() - std::ssize(shape), y->shape.end());
    Edge operand = shape.empty() ? trial.constant(other) : trial.strided(other, true);
    Dims fitted = operand->shape;
    for (std::size_t i = 0; i < dims.size(); ++i) fitted[i] = shape[i] == 1 ? 1 : dims[i];
    operand = ir::require_shape(operand, fitted, "the operand must fit");
    y = ir::map(opcode, {y, operand});
    expected = Array(y->type, expected.shape, [&](const Shape& i) {
      const double a = expected.at(i);
      const double b = other.at(i);
      return opcode == Opcode::add   ? a + b
             : opcode == Opcode::mul ? a * b
             : opcode == Opcode::min ? std::min(a, b)
                                     : std::max(a, b);
    });
  }
}

// Small integers are exact in bf16 too, so both precisions must give the same numbers.
Array run_at_any_precision(Trial& trial, Edge y) {
  return trial.run({y}, trial.chance(0.3) ? Precision::bf16 : Precision::fp32)[0];
}

testing::AssertionResult agrees_after_epilogue(Trial& trial, Edge y, Array expected) {
  add_epilogue(trial, y, expected);
  return agree(run_at_any_precision(trial, y), expected);
}

TEST(CpuMatMul, AgreesWithPlainLoops) {
  for (int seed = 0; seed < 240; ++seed) {
    Trial trial(seed);
    const DataType type = any_number_type(trial);
    Shape sizes{trial.between(1, 14), trial.between(1, 20), trial.between(1, 70)};
    if (trial.chance(0.3)) sizes[trial.between(0, 2)] = trial.one_of<Index>({0, 1, 130, 601});
    const bool is_weight = trial.chance(0.5);
    Shape a_shape{sizes[0], sizes[1]}, b_shape{sizes[1], sizes[2]}, shape{sizes[0], sizes[2]};
    for (Index batch_rank = trial.between(0, 2); batch_rank > 0; --batch_rank) {
      a_shape.insert(a_shape.begin(), trial.between(1, 2));
      if (!is_weight) b_shape.insert(b_shape.begin(), trial.between(1, 2));
      shape.insert(shape.begin(), std::max(a_shape[0], is_weight ? 1 : b_shape[0]));
    }
    const Array a = trial.integers(type, a_shape);
    const Array b = trial.integers(type, b_shape);
    const Edge y = ir::matmul(trial.strided(a), is_weight ? trial.constant(b) : trial.strided(b));
    ASSERT_TRUE(agrees_after_epilogue(trial, y, matmul_reference(a, b, shape)));
  }
}

TEST(CpuMatMul, AFewRowsMeetManyColumns) {
  for (int seed = 0; seed < 90; ++seed) {
    Trial trial(seed);
    const DataType type = any_number_type(trial);
    const Shape shape{trial.between(1, 2), trial.one_of<Index>({1, 1, 1, 3}), trial.between(64, 400)};
    const Index depth = trial.one_of<Index>({1, 7, 40, 2100});
    const Array a = trial.integers(type, with(shape, 2, depth));
    const Array b = trial.integers(type, trial.chance(0.7) ? Shape{depth, shape[2]} : with(shape, 1, depth));
    const Edge y =
        ir::matmul(trial.strided(a, true), trial.chance(0.6) ? trial.constant(b) : trial.strided(b, true));
    ASSERT_TRUE(agrees_after_epilogue(trial, y, matmul_reference(a, b, shape)));
  }
}

TEST(CpuMatMul, AFewRowsMeetMatricesThatVary) {
  for (int seed = 0; seed < 90; ++seed) {
    Trial trial(seed);
    const Shape shape{trial.between(1, 3), trial.between(1, 4),
                      trial.between(64, trial.one_of<Index>({99, 2500}))};
    const Array a = trial.integers(DataType::fp32, with(shape, 2, trial.between(1, 45)));
    const Array b = trial.integers(a.type, with(shape, 1, a.shape[2]));
    const Edge y =
        ir::matmul(trial.input(a, true), trial.chance(0.7) ? trial.input(b, true) : trial.strided(b, true));
    ASSERT_TRUE(agrees_after_epilogue(trial, y, matmul_reference(a, b, shape)));
  }
}

TEST(CpuMatMul, LongRowsMeetAFewColumns) {
  for (int seed = 0; seed < 90; ++seed) {
    Trial trial(seed);
    const Shape shape{trial.between(1, 60), trial.between(1, 4)};
    const Array a =
        trial.integers(DataType::fp32, {shape[0], trial.chance(0.05) ? 33001 : trial.between(30, 300)});
    const Array b = trial.integers(a.type, {a.shape[1], shape[1]});
    const Edge y =
        ir::matmul(trial.strided(a, true), trial.chance(0.5) ? trial.constant(b) : trial.strided(b, true));
    ASSERT_TRUE(agrees_after_epilogue(trial, y, matmul_reference(a, b, shape)));
  }
}

TEST(CpuMatMul, LargeWeightsAreCutIntoChunks) {
  for (int seed = 0; seed < 3; ++seed) {
    Trial trial(seed);
    const Array a = trial.integers(DataType::fp32, {31, 4300});
    const Array b = trial.integers(DataType::fp32, {4300, 150});
    const Edge y = ir::matmul(trial.input(a), trial.constant(b));
    ASSERT_TRUE(agrees_after_epilogue(trial, y, matmul_reference(a, b, {31, 150})));
  }
}

// Sums of random factors stay far below 2^24, and so are exact in fp32 too.
TEST(CpuMatMul, BytesLessTheirZeroPointAreExact) {
  for (int seed = 0; seed < 60; ++seed) {
    Trial trial(seed);
    const DataType type = trial.one_of({DataType::uint8, DataType::int8});
    const Index least = type == DataType::int8 ? -128 : 0;
    const Shape shape{trial.between(1, 20), trial.between(16, 70)};
    const Index depth = trial.chance(0.2) ? trial.between(300, 1500) : trial.between(32, 70);
    const Array stored = trial.integers(type, {shape[0], depth}, least, least + 255);
    const Array zero = trial.integers(type, {}, least, least + 255);
    // Each side of the limits of int8, and of the range in which sums of two products fit int16.
    const Index high = trial.one_of<Index>({64, 64, 65, 127, 127, 128});
    const Array b =
        trial.integers(DataType::fp32, {depth, shape[1]}, trial.one_of<Index>({-128, -high, high - 1}), high);
    const Edge shifted =
        ir::cast(trial.input(stored), DataType::int32) - ir::cast(trial.input(zero), DataType::int32);
    Edge y = ir::matmul(ir::cast(shifted, b.type), trial.constant(b));
    const Array a(b.type, stored.shape, [&](const Shape& i) { return stored.at(i) - zero[0]; });
    ASSERT_TRUE(agree(run_at_any_precision(trial, y), matmul_reference(a, b, shape)));
  }
}

TEST(CpuMatMul, WhatFollowsJoinsItsStep) {
  Trial trial(0);
  const Array x = trial.reals(DataType::fp32, {6, 8});
  const Array first = trial.reals(x.type, {8, 8}), second = trial.reals(x.type, {8, 8}),
              bias = trial.reals(x.type, {8});
  const auto linear = [&, input = trial.input(x, true)](const Array& weights) {
    return ir::reshape(ir::matmul(input, trial.constant(weights)) + trial.constant(bias), {2, 3, 8});
  };
  const Array result = trial.run(ir::map(Opcode::tanh, {linear(first) + linear(second)}));
  const Array a = matmul_reference(x, first, x.shape), b = matmul_reference(x, second, x.shape);
  Array expected(x.type, x.shape,
                 [&](const Shape& i) { return std::tanh(a.at(i) + b.at(i) + 2 * bias.at(i)); });
  expected.shape = {2, 3, 8};
  EXPECT_TRUE(agree(result, expected, 1e-5));
  EXPECT_THAT(trial.steps(), testing::ElementsAre("matmul", "matmul"));
}

void check_conv(Trial& trial, const Array& x, const Array& weights, const std::vector<ir::Sliding>& axes,
                Index groups) {
  Shape shape{x.shape[0]};
  for (std::size_t i = 0; i < axes.size(); ++i)
    shape.push_back(ir::slide_count(x.shape[i + 1], axes[i]).value());
  shape.push_back(weights.shape[0]);
  const Edge filters = trial.chance(0.7) ? trial.constant(weights) : trial.strided(weights, true);
  const Edge y = ir::conv(trial.strided(x), filters, axes, groups);
  ASSERT_TRUE(agrees_after_epilogue(trial, y, conv_reference(x, weights, axes, groups, shape)));
}

TEST(CpuConv, AgreesWithPlainLoops) {
  for (int seed = 0; seed < 240; ++seed) {
    Trial trial(seed);
    const DataType type = any_number_type(trial);
    const bool is_depthwise = trial.chance(0.3);
    const Index groups = is_depthwise ? trial.between(2, 80) : trial.one_of<Index>({1, 1, 2, 3});
    const Index depth = is_depthwise ? 1 : trial.one_of<Index>({1, 3, 4, 17});
    Shape x_shape{trial.between(1, 2)},
        weight_shape{groups * (is_depthwise ? trial.one_of<Index>({1, 1, 3}) : trial.between(1, 24))};
    std::vector<ir::Sliding> axes(trial.between(1, 3));
    for (ir::Sliding& axis : axes) {
      axis = {trial.between(1, 3), trial.between(1, 2), trial.chance(0.2) ? 2 : 1, trial.between(0, 2),
              trial.between(0, 2)};
      x_shape.push_back(trial.between(1, axes.size() == 1 ? 70 : axes.size() == 2 ? 9 : 3));
      weight_shape.push_back(axis.size);
    }
    x_shape.push_back(groups * depth);
    weight_shape.push_back(depth);
    check_conv(trial, trial.integers(type, x_shape), trial.integers(type, weight_shape), axes, groups);
  }
}

TEST(CpuConv, BytesLessTheirZeroPointAreExact) {
  for (int seed = 0; seed < 45; ++seed) {
    Trial trial(seed);
    const DataType type = trial.one_of({DataType::uint8, DataType::int8});
    const Index least = type == DataType::int8 ? -128 : 0, high = trial.one_of<Index>({64, 127});
    const ir::Sliding axis{trial.one_of<Index>({1, 3, 3, 5}), trial.between(1, 2), 1, trial.between(0, 2), 2};
    const Index side = trial.between(3, 12), channels = trial.one_of<Index>({3, 16, 21, 40});
    const Array stored = trial.integers(type, {1, side, side, channels}, least, least + 255);
    const Array zero = trial.integers(type, {}, least, least + 255);
    const Array weights =
        trial.integers(DataType::fp32, {trial.between(16, 40), axis.size, axis.size, channels}, -high, high);
    const Edge shifted =
        ir::cast(trial.input(stored, true), DataType::int32) - ir::cast(trial.input(zero), DataType::int32);
    const Edge y = ir::conv(ir::cast(shifted, weights.type), trial.constant(weights), {axis, axis}, 1);
    const Array x(weights.type, stored.shape, [&](const Shape& i) { return stored.at(i) - zero[0]; });
    const Index count = ir::slide_count(side, axis).value();
    ASSERT_TRUE(agree(run_at_any_precision(trial, y),
                      conv_reference(x, weights, {axis, axis}, 1, {1, count, count, weights.shape[0]})));
  }
}

TEST(CpuConv, DepthwiseFiltersAndSmallGroupsOfEveryWidth) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const auto group_size = trial.one_of<Index>({1, 1, 1, 2, 4, 8});
    const Index groups = trial.between(2, 40 / group_size);
    const ir::Sliding along{trial.one_of<Index>({1, 2, 3, 3, 5, 7}), trial.one_of<Index>({1, 1, 2, 3}), 1,
                            trial.between(0, 3), trial.between(0, 3)};
    const Array x = trial.integers(DataType::fp32, {1, 3, trial.between(1, 40), groups * group_size});
    const Array weights = trial.integers(x.type, {x.shape[3], 2, along.size, group_size});
    check_conv(trial, x, weights, {{2, 1, 1, 1, 0}, along}, groups);
  }
}

TEST(CpuConv, TapsThatReachFarIntoThePadding) {
  for (int seed = 0; seed < 30; ++seed) {
    Trial trial(seed);
    const Index dilation = trial.between(2, 20);
    const ir::Sliding axis{3, 1, dilation, dilation, dilation};
    const Array x = trial.integers(DataType::fp32, {1, trial.between(1, 9), trial.between(1, 20), 8});
    check_conv(trial, x, trial.integers(x.type, {trial.between(1, 140), 3, 3, 8}), {axis, axis}, 1);
  }
}

TEST(CpuConv, WideLayersUnderBf16) {
  for (int seed = 0; seed < 30; ++seed) {
    Trial trial(seed);
    const auto any_axis = [&] {
      return ir::Sliding{trial.between(1, 2), trial.between(1, 2), trial.between(1, 2), trial.between(0, 1),
                         trial.between(0, 1)};
    };
    const std::vector<ir::Sliding> axes{any_axis(), any_axis()};
    const Array x =
        trial.integers(DataType::fp32, {trial.between(1, 2), trial.between(3, 6), trial.between(3, 9),
                                        trial.one_of<Index>({3, 16, 33, 64, 67, 1030})});
    const Array filters =
        trial.integers(x.type, {trial.between(16, 70), axes[0].size, axes[1].size, x.shape[3]});
    const Array matrix = trial.integers(x.type, {x.shape[3], filters.shape[0]});
    const Shape shape{x.shape[0], ir::slide_count(x.shape[1], axes[0]).value(),
                      ir::slide_count(x.shape[2], axes[1]).value(), filters.shape[0]};
    const Edge input = trial.strided(x, true);
    ir::Edges outputs{ir::conv(input, trial.constant(filters), axes),
                      ir::matmul(input, trial.constant(matrix))};
    std::vector expected{conv_reference(x, filters, axes, 1, shape),
                         matmul_reference(x, matrix, with(x.shape, 3, shape[3]))};
    for (const int i : {0, 1}) add_epilogue(trial, outputs[i], expected[i]);
    const std::vector<Array> results = trial.run(outputs, Precision::bf16);
    for (const int i : {0, 1}) ASSERT_TRUE(agree(results[i], expected[i]));
  }
}

// Most of these have so many pixels for each filter that the gate moves to the weights.
TEST(CpuConv, PointwiseLayersAfterAGate) {
  for (int seed = 0; seed < 24; ++seed) {
    Trial trial(seed);
    const Shape x_shape{trial.between(1, 3), trial.between(9, 14), 13, trial.one_of<Index>({1, 5, 24})};
    const Array x = trial.integers(DataType::fp32, x_shape);
    const Array gate = trial.integers(x.type, {x_shape[0], 1, trial.chance(0.8) ? 1 : 13, x_shape[3]});
    const Array weights = trial.integers(x.type, {trial.between(1, 18), 1, 1, x_shape[3]});
    const std::vector<ir::Sliding> axes(2);
    const Edge left = trial.strided(x, true), right = trial.input(gate, true);
    const Edge y = ir::conv(trial.chance(0.5) ? left * right : right * left, trial.constant(weights), axes);
    const Array gated(x.type, x_shape, [&](const Shape& i) { return x.at(i) * gate.at(i); });
    ASSERT_TRUE(agrees_after_epilogue(
        trial, y, conv_reference(gated, weights, axes, 1, with(x_shape, 3, weights.shape[0]))));
  }
}

// Winograd's method takes these, in both its sizes.
TEST(CpuConv, WideThreeByThreeFiltersStayAccurate) {
  for (int seed = 0; seed < 12; ++seed) {
    Trial trial(seed);
    const auto channels = trial.one_of<Index>({40, 70});
    const Index side = seed % 2 == 0 ? 6 : trial.between(17, 20);
    const Array x =
        trial.reals(DataType::fp32, {seed % 2 == 0 ? 2 : 1, side, side + trial.between(0, 3), channels});
    const Array weights =
        trial.reals(x.type, {trial.one_of<Index>({48, 75}), 3, 3, channels}, 1 / std::sqrt(9 * channels));
    const std::vector<ir::Sliding> axes{{3, 1, 1, 1, 1}, {3, 1, 1, trial.between(0, 1), trial.between(1, 2)}};
    const Shape shape{x.shape[0], side, ir::slide_count(x.shape[2], axes[1]).value(), weights.shape[0]};
    Edge y = ir::conv(trial.strided(x, true), trial.constant(weights), axes);
    Array expected = conv_reference(x, weights, axes, 1, shape);
    add_epilogue(trial, y, expected);
    ASSERT_TRUE(agree(trial.run(y), expected, 5e-5));
  }
}

// It takes these too: the narrower in squares of four, and those of six lines in squares of two.
TEST(CpuConv, WideFiltersWithAStrideStayAccurate) {
  for (int seed = 0; seed < 6; ++seed) {
    Trial trial(seed);
    const Index lines = seed % 2 == 0 ? 6 : 8, channels = seed % 2 == 0 ? 250 : 90;
    const Index width = seed % 2 == 0 ? 6 : 12;
    const Array x = trial.reals(DataType::fp32, {2, 2 * lines, 2 * width + trial.between(-1, 0), channels});
    const Array weights = trial.reals(x.type, {channels + 3, 3, 3, channels}, 1 / std::sqrt(9 * channels));
    const std::vector<ir::Sliding> axes{{3, 2, 1, trial.between(0, 1), 1}, {3, 2, 1, 1, 1}};
    Edge y = ir::conv(trial.strided(x, true), trial.constant(weights), axes);
    Array expected = conv_reference(x, weights, axes, 1, {2, lines, width, channels + 3});
    add_epilogue(trial, y, expected);
    ASSERT_TRUE(agree(trial.run(y), expected, 5e-5));
  }
}

TEST(CpuConv, WideFiltersOfVolumesStayAccurate) {
  for (int seed = 0; seed < 12; ++seed) {
    Trial trial(seed);
    const ir::Sliding plain{3, 1, 1, 1, 1};
    const ir::Sliding through{trial.between(1, 3), trial.between(1, 2), trial.between(1, 2),
                              trial.between(0, 2), 1};
    const Index side = seed % 2 == 0 ? 6 : 11;
    const Array x =
        trial.reals(DataType::fp32, {2, trial.between(4, 5), side, side + 1, trial.one_of<Index>({27, 32})});
    const Array weights = trial.reals(x.type, {43, through.size, 3, 3, x.shape[4]}, 0.04);
    const Shape shape{2, ir::slide_count(x.shape[1], through).value(), side, side + 1, weights.shape[0]};
    Edge y = ir::conv(trial.strided(x, true), trial.constant(weights), {through, plain, plain});
    Array expected = conv_reference(x, weights, {through, plain, plain}, 1, shape);
    add_epilogue(trial, y, expected);
    ASSERT_TRUE(agree(trial.run(y), expected, 5e-5));
  }
}

}  // namespace
}  // namespace stoker::cpu_test
