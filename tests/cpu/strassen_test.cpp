#include "cpu/strassen.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using ir::Opcode;

// Of each three seeds, the second keeps within AVX2.
constexpr int avx2_seed(int index) { return 3 * index + 1; }

struct Factors {
  Factors(Trial& trial, Index rows, Index depth, Index columns)
      : rows(rows),
        depth(depth),
        columns(columns),
        x(trial.reals(DataType::fp32, {rows, depth})),
        weights(trial.reals(DataType::fp32, {depth, columns})) {}

  float& x_at(Index row, Index k) { return reinterpret_cast<float*>(x.bytes.data())[row * depth + k]; }
  float& weight_at(Index k, Index column) {
    return reinterpret_cast<float*>(weights.bytes.data())[k * columns + column];
  }

  Index rows, depth, columns;
  Array x, weights;
};

// Each sum must be near beside the root of its own terms' squares, as the direct method's is. Some of the
// columns stand for all, since the tests are built without optimisation.
testing::AssertionResult is_product(const Array& y, Factors& factors) {
  for (Index row = 0; row < factors.rows; ++row) {
    for (Index column = row % 7; column < factors.columns; column += 7) {
      double sum = 0, squares = 0;
      for (Index k = 0; k < factors.depth; ++k) {
        const double term = double{factors.x_at(row, k)} * factors.weight_at(k, column);
        sum += term;
        squares += term * term;
      }
      const double got = y[row * factors.columns + column];
      if (std::isnan(sum) ? std::isnan(got) : got == sum || std::abs(got - sum) <= 2e-5 * std::sqrt(squares))
        continue;
      return testing::AssertionFailure() << "[" << row << ", " << column << "] is " << got << ", not " << sum;
    }
  }
  return testing::AssertionSuccess();
}

Array multiply(Trial& trial, const Factors& factors) {
  return trial.run(ir::matmul(trial.input(factors.x, true), trial.constant(factors.weights)));
}

TEST(Strassen, MultipliesBlocksOfAnyHeight) {
  for (int i = 0; i < 10; ++i) {
    Trial trial(avx2_seed(i));
    const Index depth = trial.one_of<Index>({128, 160, 800});
    Factors factors(trial, trial.between(48, depth > 200 ? 70 : 220), depth, trial.between(800, 840));
    EXPECT_TRUE(is_product(multiply(trial, factors), factors));
  }
}

// The two halves of x take different sums, so equal rows round differently only under this method.
Index count_unequal_results(Trial& trial, Factors& factors) {
  const Index half = factors.rows / 2;
  std::copy_n(&factors.x_at(0, 0), factors.depth, &factors.x_at(half, 0));
  const Array y = multiply(trial, factors);
  Index unequal = 0;
  for (Index column = 0; column < factors.columns; ++column)
    unequal += y.at({0, column}) != y.at({half, column});
  return unequal;
}

TEST(Strassen, IsUsedOnBalancedFactors) {
  Trial trial(avx2_seed(0));
  if (!kernels::quarter_routines()) GTEST_SKIP() << "this processor lacks AVX2";
  Factors factors(trial, 48, 128, 768);
  EXPECT_GT(count_unequal_results(trial, factors), factors.columns / 2);
}

TEST(Strassen, IsNotUsedOnWeightsWithASmallRow) {
  Trial trial(avx2_seed(0));
  Factors factors(trial, 48, 128, 768);
  for (Index column = 0; column < factors.columns; ++column) factors.weight_at(5, column) /= 40;
  EXPECT_EQ(count_unequal_results(trial, factors), 0);
}

TEST(Strassen, TakesTallBlocksOfWideLayers) {
  Trial trial(avx2_seed(0));
  Factors factors(trial, 203, 128, 3100);
  EXPECT_TRUE(is_product(multiply(trial, factors), factors));
}

TEST(Strassen, FinishesEachSumOnce) {
  for (int i = 0; i < 4; ++i) {
    Trial trial(avx2_seed(i));
    const Index rows = 49 + i, depth = i % 2 == 0 ? 800 : 128, columns = 768;
    const Array x = trial.integers(DataType::fp32, {rows, depth});
    const Array weights(DataType::fp32, {depth, columns},
                        [&](const Shape&) { return trial.between(-3, 2) + 0.5; });
    const Array bias = trial.integers(DataType::fp32, {columns});
    const Array residual = trial.integers(DataType::fp32, {rows, columns});
    const auto layer = [&](Edge right) {
      Edge y = ir::matmul(trial.input(x, true), right);
      y = ir::map(Opcode::add,
                  {ir::map(Opcode::add, {y, trial.constant(bias)}), trial.input(residual, true)});
      y = ir::map(Opcode::max, {y, trial.constant(Array(DataType::fp32, {}))});
      return ir::map(Opcode::mul, {y, y});
    };
    // Weights that vary take the direct method, and both are exact on small multiples of a half.
    const auto results = trial.run({layer(trial.constant(weights)), layer(trial.input(weights, true))});
    EXPECT_TRUE(agree(results[0], results[1]));
  }
}

TEST(Strassen, LeavesSumsOfIntegersExact) {
  Trial trial(avx2_seed(0));
  constexpr Index rows = 48, depth = 256, columns = 768;
  // These signs make the method's sums as large as they can be.
  const Array x(DataType::fp32, {rows, depth},
                [&](const Shape& i) { return trial.between(250, 255) * (i[0] < rows / 2 ? -1 : 1); });
  const Array weights(DataType::fp32, {depth, columns}, [&](const Shape& i) {
    return trial.between(250, 255) * (i[0] < depth / 2 && i[1] % 32 >= 16 ? -1 : 1);
  });
  const Edge input = trial.input(x, true);
  const auto results =
      trial.run({ir::matmul(input, trial.constant(weights)), ir::matmul(input, trial.input(weights, true))});
  EXPECT_TRUE(agree(results[0], results[1]));
}

// A trial runs twice, with the bands in different orders, and compares the bits.
TEST(Strassen, LeavesChainsTheSameBitsInEveryRun) {
  for (int i = 0; i < 4; ++i) {
    Trial trial(avx2_seed(i));
    const auto weights = [&](const Shape& shape) {
      return trial.constant(trial.reals(DataType::fp32, shape));
    };
    const ir::Sliding point{1, 1, 1, 0, 0}, window{3, 1, 1, 1, 1};
    Edge x = trial.input(trial.reals(DataType::fp32, {1, 40, 40, 128}), true);
    x = ir::conv(x, weights({512, 1, 1, 128}), {point, point});
    x = ir::conv(x, weights({512, 3, 3, 1}), {window, window}, 512);
    EXPECT_EQ(trial.run(ir::conv(x, weights({8, 1, 1, 512}), {point, point})).size(), 40 * 40 * 8);
  }
}

TEST(Strassen, KeepsUnbalancedFactorsApart) {
  constexpr Index rows = 48, depth = 128, columns = 768;
  const auto scale_x = [](Factors& f, float factor, const auto& is_chosen) {
    for (Index i = 0; i < rows * depth; ++i) f.x_at(0, i) *= is_chosen(i / depth, i % depth) ? factor : 1;
  };
  const auto scale_weights = [](Factors& f, float factor, const auto& is_chosen) {
    for (Index i = 0; i < depth * columns; ++i)
      f.weight_at(0, i) *= is_chosen(i / columns, i % columns) ? factor : 1;
  };
  const auto all = [](Index, Index) { return true; };
  const std::map<std::string, std::function<void(Factors&)>> cases{
      {"a NaN in x", [](Factors& f) { f.x_at(3, 5) = std::numeric_limits<float>::quiet_NaN(); }},
      {"an infinity in x", [](Factors& f) { f.x_at(40, 100) = std::numeric_limits<float>::infinity(); }},
      {"a NaN weight", [](Factors& f) { f.weight_at(7, 33) = std::numeric_limits<float>::quiet_NaN(); }},
      {"a large row of x", [&](Factors& f) { scale_x(f, 1e4, [](Index row, Index) { return row == 2; }); }},
      {"a row of zeros", [&](Factors& f) { scale_x(f, 0, [](Index row, Index) { return row == 30; }); }},
      {"tiny rows of two sizes",
       [&](Factors& f) {
         scale_x(f, 1e-25, all);
         scale_x(f, 1e-4, [](Index row, Index) { return row == 30; });
       }},
      {"a large column",
       [&](Factors& f) { scale_weights(f, 1e3, [](Index, Index column) { return column == 20; }); }},
      {"a small panel",
       [&](Factors& f) { scale_weights(f, 1e-3, [](Index, Index column) { return column < 16; }); }},
      {"large features with small weights",
       [&](Factors& f) {
         scale_x(f, 200, [](Index, Index k) { return k < depth / 2; });
         scale_weights(f, 1.0F / 200, [](Index k, Index) { return k < depth / 2; });
       }},
      {"one large feature that some columns ignore",
       [&](Factors& f) {
         for (Index row = 0; row < rows; ++row) f.x_at(row, 9) = 1e5;
         scale_weights(f, 0, [](Index k, Index column) { return k == 9 && column % 2 == 0; });
       }},
      {"large features that some columns ignore", [&](Factors& f) {
         scale_x(f, 1e5, [](Index, Index k) { return k < depth / 2; });
         scale_weights(f, 0, [](Index k, Index column) { return (k < depth / 2) == (column % 2 == 0); });
       }}};
  for (const auto& [name, spoil] : cases) {
    Trial trial(avx2_seed(0));
    Factors factors(trial, rows, depth, columns);
    spoil(factors);
    EXPECT_TRUE(is_product(multiply(trial, factors), factors)) << name;
  }
}

}  // namespace
}  // namespace stoker::cpu_test
