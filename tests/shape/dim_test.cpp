#include "shape/dim.h"

#include <gtest/gtest.h>

#include <array>
#include <random>

#include "support/errors.h"

namespace stoker::shape {
namespace {

Dim symbol(int id, std::int64_t min = 0, std::int64_t max = infinity) {
  return Dim(Symbol{id, std::string(1, static_cast<char>('a' + id)), {min, max}, min});
}

Dim index(int id, const Dim& extent) { return Dim(Symbol{id, "i", {0, extent.bounds().max}, 0, extent}); }

/// An expression, and what plain arithmetic makes of it.
struct Tracked {
  Dim dim;
  std::int64_t value;
};

TEST(Dim, KeepsItsValueAndBoundsThroughEverySimplification) {
  constexpr std::array<Bounds, 4> ranges{{{0, 7}, {1, 40}, {-6, 9}, {2, infinity}}};
  for (unsigned seed = 0; seed < 3000; ++seed) {
    std::mt19937 random(seed);
    std::vector<Tracked> pool;
    for (const Bounds range : ranges) {
      const std::int64_t value =
          std::uniform_int_distribution(range.min, std::min<std::int64_t>(range.max, 50))(random);
      pool.push_back({symbol(static_cast<int>(pool.size()), range.min, range.max), value});
    }
    for (const std::int64_t constant : {-3, 1, 2, 4, 8, 12}) pool.push_back({constant, constant});

    for (int step = 0; step < 8; ++step) {
      const auto operation = static_cast<Operation>(static_cast<int>(Operation::add) + random() % 8);
      const Tracked a = pool[pool.size() - 1 - random() % (step > 0 ? 2 : pool.size())];
      const Tracked b = pool[random() % pool.size()];
      if (b.value == 0) continue;
      const Tracked result{recombine(apply(operation, a.dim, b.dim)), apply(operation, a.value, b.value)};
      const Dim evaluated = substitute(result.dim, [&](const Symbol& s) { return Dim(pool[s.id].value); });
      ASSERT_EQ(evaluated.value(), result.value) << to_string(result.dim) << ", seed " << seed;
      ASSERT_LE(result.dim.bounds().min, result.value) << to_string(result.dim);
      ASSERT_GE(result.dim.bounds().max, result.value) << to_string(result.dim);
      pool.push_back(result);
    }
  }
}

TEST(Dim, HasOneFormForEqualPolynomials) {
  const Dim a = symbol(0);
  const Dim b = symbol(1);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a * b * 768 / (b * 64), a * 12);
  EXPECT_EQ((a + 1) * (b + 2) / (b + 2), a + 1);
  EXPECT_EQ(((a + 1) / 2 + 1) / 2, (a + 3) / 4);
  EXPECT_EQ(to_string(a * 2 - 3), "2*a - 3");
}

TEST(Dim, DecidesWhatTheBoundsAllow) {
  const Dim length = symbol(0, 1, 512);
  EXPECT_EQ(min(length, 512), length);
  EXPECT_EQ(less(length, 1), 0);
  EXPECT_EQ(equal(length, 600), 0);
  EXPECT_EQ(equal(min(symbol(1), 512), 1), equal(symbol(1), 1));
  EXPECT_FALSE(equal(length, 7).is_constant());
}

TEST(Dim, UndoesTheArithmeticOfIndices) {
  const Dim width = symbol(0, 1);
  const Dim row = index(1, 100);
  const Dim column = index(2, width);
  EXPECT_EQ((row * width + column) / width, row);
  EXPECT_EQ((row * width + column) % width, column);

  const Dim vector = index(3, 1000);
  const Dim lane = Dim(Symbol{4, "l", {0, 7}, 0, Dim(8)});
  EXPECT_EQ((vector * 8 + lane) % 768, vector % 96 * 8 + lane);
  EXPECT_EQ(recombine(vector / width * width + vector % width), vector);
}

TEST(Dim, RefusesFormulasThatExplode) {
  const auto multiply_sums = [] {
    Dim dim = 1;
    for (int id = 0; id < 24; id += 2) dim = dim * (symbol(id) + symbol(id + 1));
  };
  EXPECT_ERROR(multiply_sums(), unsupported, "terms");
  EXPECT_ERROR(symbol(0).value(), unsupported, "must be fixed");
}

}  // namespace
}  // namespace stoker::shape
