#include <gmock/gmock.h>
#include <stoker/error.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

/// A node beside the value that it should have.
struct Tracked {
  Edge edge;
  Array value;
};

Tracked transposed(Trial& trial, const Tracked& x) {
  const ir::Axes order = trial.any_order(x.edge->rank());
  Shape shape;
  for (const int axis : order) shape.push_back(x.value.shape[axis]);
  return {ir::transpose(x.edge, order), {x.value.type, shape, [&](const Shape& index) {
                                           Shape from(index.size());
                                           for (std::size_t i = 0; i < order.size(); ++i)
                                             from[order[i]] = index[i];
                                           return x.value.at(from);
                                         }}};
}

Tracked reshaped(Trial& trial, const Tracked& x) {
  Tracked result = x;
  Dims dims;
  result.value.shape.clear();
  for (const int axis : trial.any_order(x.edge->rank())) {
    if (dims.empty() || trial.chance(0.6)) {
      dims.emplace_back(1);
      result.value.shape.push_back(1);
    }
    dims.back() = dims.back() * x.edge->shape[axis];
    result.value.shape.back() *= x.value.shape[axis];
  }
  result.edge = ir::reshape(x.edge, dims);
  return result;
}

Tracked sliced(Trial& trial, const Tracked& x, int axis) {
  const Index size = x.value.shape[axis];
  if (size == 0) return x;
  const Index start = trial.between(0, size - 1);
  const auto step = trial.one_of<Index>({1, 1, 2, -1, -3});
  const Index count = (step > 0 ? size - 1 - start : start) / std::abs(step) + 1;
  return {ir::slice_axis(x.edge, axis, start, count, step),
          {x.value.type, with(x.value.shape, axis, count),
           [&](const Shape& i) { return x.value.at(with(i, axis, start + i[axis] * step)); }}};
}

Tracked padded(Trial& trial, const Tracked& x) {
  Shape before, shape;
  Dims after;
  for (const Index size : x.value.shape) {
    before.push_back(trial.between(-std::min<Index>(size, 1), 2));
    after.emplace_back(trial.between(0, 1));
    shape.push_back(before.back() + size + after.back().value());
  }
  const Edge edge = ir::pad(x.edge, {before.begin(), before.end()}, after, ir::number_like(x.edge, 1));
  return {edge, {x.value.type, shape, [&](Shape index) {
                   for (std::size_t i = 0; i < index.size(); ++i) {
                     index[i] -= before[i];
                     if (index[i] < 0 || index[i] >= x.value.shape[i]) return 1.0;
                   }
                   return x.value.at(index);
                 }}};
}

// x, then where x is zero, then x again.
Tracked concatenated(const Tracked& x, int axis) {
  const Index size = x.value.shape[axis];
  const Edge is_zero =
      ir::cast(ir::map(ir::Opcode::equal, {x.edge, ir::number_like(x.edge, 0)}), x.value.type);
  return {ir::concat({x.edge, is_zero, x.edge}, axis),
          {x.value.type, with(x.value.shape, axis, 3 * size), [&](const Shape& i) {
             const double element = x.value.at(with(i, axis, i[axis] % size));
             return i[axis] / size == 1 ? element == 0 : element;
           }}};
}

Tracked repeated(const Tracked& x) {
  Dims dims = x.edge->shape;
  dims.insert(dims.begin(), 2);
  Shape shape = x.value.shape;
  shape.insert(shape.begin(), 2);
  return {ir::broadcast(x.edge, dims), {x.value.type, shape, [&](const Shape& i) { return x.value.at(i); }}};
}

Tracked moved(Trial& trial, const Tracked& x) {
  const auto axis = static_cast<int>(trial.between(0, x.edge->rank() - 1));
  switch (trial.between(0, x.value.size() > 3000 ? 2 : 5)) {
    case 0: return transposed(trial, x);
    case 1: return reshaped(trial, x);
    case 2: return sliced(trial, x, axis);
    case 3: return padded(trial, x);
    case 4: return concatenated(x, axis);
    default: return repeated(x);
  }
}

TEST(CpuMovement, ChainsMoveEveryElementToItsPlace) {
  for (int seed = 0; seed < 400; ++seed) {
    Trial trial(seed);
    const Array x =
        trial.integers(trial.any_type(), trial.any_shape(static_cast<int>(trial.between(1, 4))), 0, 120);
    std::vector<Tracked> chain{{trial.input(x), x}};
    while (chain.size() < 5) chain.push_back(moved(trial, chain.back()));
    const Tracked& other = chain[trial.between(0, 4)];
    const std::vector<Array> results = trial.run({chain.back().edge, other.edge});
    ASSERT_TRUE(agree(results[0], chain.back().value));
    ASSERT_TRUE(agree(results[1], other.value));
  }
}

TEST(CpuMovement, LargeTransposesAreSharedBetweenThreads) {
  for (int seed = 0; seed < 12; ++seed) {
    Trial trial(seed);
    const Array x =
        trial.integers(trial.any_type(), {trial.between(1, 3), 131, trial.between(100, 140)}, 0, 120);
    const Tracked result = transposed(trial, {trial.input(x), x});
    ASSERT_TRUE(agree(trial.run(result.edge), result.value));
  }
}

TEST(CpuMovement, ASymbolicDimensionOfOneRepeats) {
  for (int seed = 0; seed < 6; ++seed) {
    Trial trial(seed);
    const Array x = trial.integers(DataType::int32, {2, 3});
    const Edge input = trial.input(x);
    const Edge row = ir::slice_axis(input, 0, 1, input->shape[0] - 1);
    EXPECT_TRUE(agree(trial.run(ir::broadcast(row, input->shape)),
                      {x.type, x.shape, [&](const Shape& i) { return x.at({1, i[1]}); }}));
  }
}

TEST(CpuMovement, IotaAndDimensionsAreValues) {
  for (int seed = 0; seed < 6; ++seed) {
    Trial trial(seed);
    const Dim size = trial.input(trial.integers(DataType::int8, {300}))->shape[0];
    const auto results = trial.run(
        {ir::iota(trial.graph, size), ir::dim_values(trial.graph, {DataType::int32, {2}}, {size, -size})});
    EXPECT_TRUE(agree(results[0], {DataType::int64, {300}, [](const Shape& i) { return i[0]; }}));
    EXPECT_TRUE(
        agree(results[1], {DataType::int32, {2}, [](const Shape& i) { return i[0] == 0 ? 300 : -300; }}));
  }
}

TEST(CpuMovement, ViewsAndPartsOfAConcatNeedNoCopy) {
  Trial trial(0);
  const Edge x = ir::slice_axis(ir::transpose(trial.input(trial.reals(DataType::fp32, {6, 8}), true), {1, 0}),
                                0, 1, 3, 2);
  trial.run(ir::concat({x + 1, x * x}, 1));
  EXPECT_THAT(trial.steps(), ElementsAre("map", "map"));
}

TEST(CpuMovement, AConcatThatKeepsGrowingNeedsNoCopy) {
  Trial trial(0);
  const Array x = trial.integers(DataType::fp32, {5, 1});
  ir::Edges parts{trial.input(x, true) + 1};
  parts.push_back(parts[0] * 2);
  while (parts.size() < 5)
    parts.push_back(ir::matmul(ir::concat(parts, 1), trial.constant(Array(x.type, {std::ssize(parts), 1},
                                                                          [](const Shape&) { return 1; }))));
  const Array expected(x.type, {5, 5},
                       [&](const Shape& i) { return (x.at(i) + 1) * std::array{1, 2, 3, 6, 12}[i[1]]; });
  EXPECT_TRUE(agree(trial.run(ir::concat(parts, 1)), expected));
  EXPECT_THAT(trial.steps(), ElementsAre("map", "map", "matmul", "matmul", "matmul"));
}

// Parts that lie side by side in one Concat may come in any other order in the next.
TEST(CpuMovement, ConcatsThatShareTheirParts) {
  for (int seed = 0; seed < 60; ++seed) {
    Trial trial(seed);
    const Array x = trial.integers(DataType::fp32, {2, 2});
    const Edge input = trial.input(x);
    ir::Edges outputs;
    std::vector<Array> expected;
    for (Index count = 2; count <= 4; ++count) {
      const auto axis = static_cast<int>(trial.between(0, 1));
      ir::Edges parts;
      std::vector<double> shifts;
      for (Index i = 0; i < count; ++i)
        parts.push_back(input +
                        shifts.emplace_back(10 * (1 + (trial.chance(0.7) ? i : trial.between(0, 3)))));
      outputs.push_back(ir::concat(parts, axis) * 2);
      expected.emplace_back(x.type, with(x.shape, axis, 2 * count), [&](const Shape& i) {
        return 2 * (x.at(with(i, axis, i[axis] % 2)) + shifts[i[axis] / 2]);
      });
    }
    const std::vector<Array> results = trial.run(outputs);
    for (std::size_t i = 0; i < results.size(); ++i) ASSERT_TRUE(agree(results[i], expected[i]));
  }
}

Array any_indices(Trial& trial, Shape shape, int axis, Index size) {
  for (int i = 0; i < std::ssize(shape); ++i) shape[i] = i != axis && trial.chance(0.5) ? 1 : shape[i];
  return trial.integers(trial.one_of({DataType::int32, DataType::int64}), shape, -size, size - 1);
}

Shape indexed(const Shape& index, const Array& indices, int axis, Index size) {
  return with(index, axis, (static_cast<Index>(indices.at(index)) + size) % size);
}

TEST(CpuIndexing, GatherPicksAlongAnAxis) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const auto axis = static_cast<int>(trial.between(0, std::ssize(shape) - 1));
    const Index size = trial.between(1, 9);
    const Array x = trial.integers(trial.any_type(), with(shape, axis, size), 0, 120);
    const Array indices = any_indices(trial, shape, axis, size);
    const Array expected(x.type, shape,
                         [&](const Shape& i) { return x.at(indexed(i, indices, axis, size)); });
    ASSERT_TRUE(agree(trial.run(ir::gather(trial.strided(x), trial.strided(indices), axis)), expected));
  }
}

TEST(CpuIndexing, AMapLooksUpWhatOnlyItReads) {
  int fused = 0;
  for (int seed = 0; seed < 200; ++seed) {
    Trial trial(seed);
    const Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const auto axis = static_cast<int>(trial.between(0, std::ssize(shape) - 1));
    const Index size = trial.between(1, 9);
    const Array x =
        trial.integers(trial.one_of({DataType::fp32, DataType::fp16, DataType::int64, DataType::int8}),
                       with(shape, axis, size));
    const Edge table = trial.strided(x);
    std::vector<Tracked> terms;
    for (Index count = trial.one_of<Index>({1, 2, 4, 25}); count > 0; --count) {
      const Array indices = any_indices(trial, shape, axis, size);
      terms.push_back(
          {ir::gather(table, trial.strided(indices), axis),
           {x.type, shape, [&](const Shape& i) { return x.at(indexed(i, indices, axis, size)); }}});
    }
    Tracked total = terms.back();
    for (const Tracked& term : terms) {
      total = {total.edge + term.edge,
               {x.type, shape, [&](const Shape& i) { return total.value.at(i) + term.value.at(i); }}};
    }
    ASSERT_TRUE(agree(trial.run(total.edge), total.value));
    fused += std::ranges::count(trial.steps(), "gather") <= 1 && terms.size() == 4;
  }
  EXPECT_GT(fused, 20);
}

TEST(CpuIndexing, ALookupSurvivesAnyReshape) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const Shape shape = trial.any_shape(3);
    const auto axis = static_cast<int>(trial.between(0, 2));
    const Array x = trial.integers(DataType::fp32, with(shape, axis, 5));
    const Array indices = any_indices(trial, shape, axis, 5);
    const Tracked picked = reshaped(
        trial, {ir::gather(trial.strided(x), trial.strided(indices), axis),
                {x.type, shape, [&](const Shape& i) { return x.at(indexed(i, indices, axis, 5)); }}});
    ASSERT_TRUE(agree(trial.run(picked.edge * picked.edge), {x.type, picked.value.shape, [&](const Shape& i) {
                                                               return std::pow(picked.value.at(i), 2);
                                                             }}));
  }
}

// As in a resize: indices and weights vary along one axis, and the indices rise at some rate or are
// scattered.
TEST(CpuIndexing, WeightedLookupsAddUp) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const Shape shape = trial.any_shape(3);
    const auto axis = static_cast<int>(trial.between(0, 2));
    const Index rate = trial.one_of({1, 4, 11, 30, 1001}), size = trial.one_of({3, 17, 200});
    const Array x = trial.integers(DataType::fp32, with(shape, axis, size));
    const Edge table = trial.chance(0.7) ? trial.input(x) : trial.strided(x);
    const Shape line = with({1, 1, 1}, axis, shape[axis]);
    const Index taps = trial.between(0, 5);
    Array expected(x.type, shape);
    Edge total;
    for (Index tap = 0; tap < std::max<Index>(taps, 1); ++tap) {
      const Array indices(trial.one_of({DataType::int32, DataType::int64}), line,
                          [&](const Shape& i) { return (i[axis] * rate / 4 + tap) % (2 * size) - size; });
      const Array weights = taps > 0 ? trial.integers(x.type, line) : trial.integers(x.type, line, 1, 1);
      Edge term = ir::gather(table, trial.input(indices), axis);
      if (taps > 0) term = term * trial.input(weights);
      total = total ? total + term : term;
      for_each_index(shape, [&](const Shape& i) {
        expected.set(i, expected.at(i) + weights.at(i) * x.at(indexed(i, indices, axis, size)));
      });
    }
    const bool goes_on = trial.chance(0.3);
    ASSERT_TRUE(
        agree(trial.run(goes_on ? -total : total),
              {x.type, shape, [&](const Shape& i) { return goes_on ? -expected.at(i) : expected.at(i); }}));
  }
}

TEST(CpuIndexing, AWeightedLookupOutOfRangeFails) {
  for (const int axis : {0, 1}) {
    Trial trial(axis);
    const Shape line = with({1, 1}, axis, 20);
    const Edge indices = trial.input({DataType::int64, line, [&](const Shape& i) { return i[axis] + 1; }});
    const Edge picked = ir::gather(trial.input(trial.reals(DataType::fp32, {20, 20})), indices, axis);
    EXPECT_THROW(trial.run(picked * trial.input(trial.reals(DataType::fp32, line))), Error);
  }
}

TEST(CpuIndexing, ALookupIsNotTakenForItsFirstEntry) {
  Trial trial(0);
  const Edge x = trial.input({DataType::fp32, {4}, [](const Shape& i) { return 10 + i[0]; }}, true);
  const Edge indices = trial.input({DataType::int64, {3}, [](const Shape& i) { return 3 - i[0]; }}, true);
  EXPECT_TRUE(agree(trial.run(ir::gather(x, indices, 0) - ir::slice_axis(x, 0, 0, 1)),
                    {DataType::fp32, {3}, [](const Shape& i) { return 3 - i[0]; }}));
  EXPECT_THAT(trial.steps(), ElementsAre("map"));
}

TEST(CpuIndexing, ScatterAppliesUpdatesInOrder) {
  using enum ir::Reduction;
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const DataType type = trial.any_type();
    Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const auto axis = static_cast<int>(trial.between(0, std::ssize(shape) - 1));
    shape[axis] = std::min<Index>(shape[axis], 30);
    const Index size = trial.between(1, 9);
    const auto reduction =
        trial.one_of<std::optional<ir::Reduction>>({{}, max, type == DataType::boolean ? max : sum});
    const Array x = trial.integers(type, with(shape, axis, size));
    const Array indices = any_indices(trial, shape, axis, size);
    const Array updates = trial.integers(type, shape);
    Array expected = x;
    for_each_index(shape, [&](const Shape& i) {
      const Shape to = indexed(i, indices, axis, size);
      const double old = expected.at(to);
      expected.set(to, !reduction         ? updates.at(i)
                       : reduction == sum ? old + updates.at(i)
                                          : std::max(old, updates.at(i)));
    });
    ASSERT_TRUE(agree(trial.run(ir::scatter(trial.strided(x), trial.strided(indices), trial.strided(updates),
                                            axis, reduction)),
                      expected));
  }
}

TEST(CpuIndexing, AnIndexOutOfRangeFailsTheRun) {
  for (const double index : {4.0, -5.0, 0x1p40}) {
    for (const int kind : {0, 1, 2}) {
      Trial trial(0);
      const Edge x = trial.input(trial.reals(DataType::fp32, {4}));
      const Edge indices =
          trial.input({DataType::int64, {4}, [&](const Shape& i) { return i[0] == 2 ? index : 0; }});
      const Edge y = std::array{ir::gather(x, indices, 0), ir::gather(x, indices, 0) + 1,
                                ir::scatter(x, indices, x, 0)}[kind];
      EXPECT_THAT([&] { trial.run(y); }, ThrowsMessage<Error>(HasSubstr("out of range")));
    }
  }
}

TEST(CpuChecks, ACheckOnDataGivesItsMessage) {
  const auto run = [](double value) {
    Trial trial(0);
    const Edge x = trial.input({DataType::fp32, {}, [&](const Shape&) { return value; }});
    ir::require(ir::map(ir::Opcode::less, {x, ir::number_like(x, 1)}), "x must be small");
    return trial.run(x + 1)[0];
  };
  EXPECT_EQ(run(0), 1);
  EXPECT_THAT([&] { run(2); }, ThrowsMessage<Error>(HasSubstr("x must be small")));
}

}  // namespace
}  // namespace stoker::cpu_test
