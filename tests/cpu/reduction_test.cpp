#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/data_type.h"
#include "cpu/trial.h"

namespace stoker::cpu_test {
namespace {

using ir::Reduction;

constexpr double infinity = std::numeric_limits<double>::infinity();

/// A reduction, with operands on which it is exact.
struct Reducer {
  Reducer(Trial& trial, const Shape& shape)
      : x(trial.any_type(), shape),
        kind(static_cast<Reduction>(trial.between(x.type == DataType::boolean ? 2 : 0, 3))) {
    x = kind >= Reduction::min ? trial.integers(x.type, shape, -100, 100)
                               : trial.integers(x.type, shape, -1, 1);
    if (is_float(x.type) && x.size() > 0 && trial.chance(0.2)) x.set(Shape(shape.size()), std::nan(""));
  }

  double identity() const {
    if (kind < Reduction::min) return kind == Reduction::sum ? 0 : 1;
    if (is_float(x.type)) return kind == Reduction::min ? infinity : -infinity;
    if (x.type == DataType::boolean) return kind == Reduction::min;
    // The greatest 64-bit integers are no doubles, but both sides of a comparison round alike.
    const double span = std::ldexp(1, 8 * static_cast<int>(size_of(x.type)));
    const double least = is_signed_integer(x.type) ? -span / 2 : 0;
    return kind == Reduction::min ? least + span - 1 : least;
  }

  double combine(double a, double b) const {
    if (kind == Reduction::product) return a * b;
    if (kind == Reduction::sum || std::isunordered(a, b)) return a + b;
    return kind == Reduction::min ? std::min(a, b) : std::max(a, b);
  }

  /// Reduces `count(result)` elements, which `find(result, i)` gives where there is one.
  template <class Count, class Find>
  Array expected(const Shape& shape, Count count, Find find) const {
    const bool is_wide = x.type == DataType::int64 || x.type == DataType::uint64;
    Array result(is_wide ? DataType::fp64 : x.type, shape, [&](const Shape& index) {
      double total = identity();
      for_each_index(count(index), [&](const Shape& offset) {
        if (const std::optional<Shape> at = find(index, offset)) total = combine(total, x.at(*at));
      });
      return total;
    });
    return result;
  }

  static Array comparable(const Array& actual) {
    if (size_of(actual.type) < 8) return actual;
    return {DataType::fp64, actual.shape, [&](const Shape& i) { return actual.at(i); }};
  }

  Array x;
  Reduction kind;
};

int any_axis(Trial& trial, const Shape& shape) {
  return static_cast<int>(trial.between(0, std::ssize(shape) - 1));
}

void check_reduce(Trial& trial, const Shape& shape) {
  const Reducer reducer(trial, shape);
  ir::Axes axes;
  Shape kept = shape;
  Shape reduced(shape.size(), 1);
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (trial.chance(0.4)) continue;
    axes.push_back(axis);
    std::swap(kept[axis], reduced[axis]);
  }
  const Array expected = reducer.expected(
      kept, [&](const Shape&) { return reduced; },
      [](Shape index, const Shape& offset) {
        std::ranges::transform(index, offset, index.begin(), std::plus());
        return index;
      });
  ASSERT_TRUE(agree(Reducer::comparable(trial.run(ir::reduce(reducer.kind, trial.strided(reducer.x), axes))),
                    expected));
}

TEST(CpuReduce, AnyAxesOfAnyType) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial trial(seed);
    check_reduce(trial, trial.any_shape(static_cast<int>(trial.between(1, 4))));
  }
}

TEST(CpuReduce, LargeOperandsAreSharedBetweenThreads) {
  for (int seed = 0; seed < 24; ++seed) {
    Trial trial(seed);
    check_reduce(trial, trial.one_of<Shape>({{20011}, {70, 301}, {2, 3000, 3}}));
  }
}

TEST(CpuReduce, LongSumsStayAccurate) {
  for (const int axis : {0, 1}) {
    Trial trial(0);
    const Edge tenths = ir::broadcast(trial.input({DataType::fp32, {1, 1}, [](const Shape&) { return 0.1; }}),
                                      axis == 0 ? Dims{1 << 22, 2} : Dims{2, 1 << 22});
    EXPECT_NEAR(trial.run(ir::reduce(Reduction::sum, tenths, {axis}))[0] / (1 << 22), 0.1, 2e-7);
  }
}

TEST(CpuReduce, CumulateRunsAlongAnAxis) {
  for (int seed = 0; seed < 100; ++seed) {
    Trial trial(seed);
    Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const int axis = any_axis(trial, shape);
    shape[axis] %= 40;
    const Reducer reducer(trial, shape);
    const Array expected = reducer.expected(
        shape, [&](const Shape& index) { return Shape{index[axis] + 1}; },
        [&](const Shape& index, const Shape& i) { return with(index, axis, i[0]); });
    ASSERT_TRUE(
        agree(Reducer::comparable(trial.run(ir::cumulate(reducer.kind, trial.strided(reducer.x), axis))),
              expected));
  }
}

TEST(CpuReduce, WindowsSkipThePadding) {
  for (int seed = 0; seed < 150; ++seed) {
    Trial trial(seed);
    const Reducer reducer(trial, trial.any_shape(static_cast<int>(trial.between(1, 4))));
    std::vector<ir::Sliding> axes(reducer.x.shape.size());
    Shape taps;
    for (ir::Sliding& axis : axes) {
      if (trial.chance(0.6))
        axis = {trial.between(1, 3), trial.between(1, 3), trial.between(1, 2), trial.between(0, 2),
                trial.between(0, 2)};
      taps.push_back(axis.size);
    }
    const Array result = trial.run(ir::window(reducer.kind, trial.strided(reducer.x), axes));
    const auto find = [&](Shape index, const Shape& tap) -> std::optional<Shape> {
      for (std::size_t i = 0; i < axes.size(); ++i) {
        index[i] = index[i] * axes[i].stride + tap[i] * axes[i].dilation - axes[i].before;
        if (index[i] < 0 || index[i] >= reducer.x.shape[i]) return std::nullopt;
      }
      return index;
    };
    ASSERT_TRUE(agree(Reducer::comparable(result),
                      reducer.expected(result.shape, [&](const Shape&) { return taps; }, find)));
  }
}

TEST(CpuSort, PositionsAreStableAndNanIsGreatest) {
  for (int seed = 0; seed < 300; ++seed) {
    Trial trial(seed);
    Shape shape = trial.any_shape(static_cast<int>(trial.between(1, 3)));
    const int axis = any_axis(trial, shape);
    shape[axis] += 1;
    if (seed % 10 == 0 && axis + 1 < std::ssize(shape) && shape.front() < 9)
      shape.back() = trial.between(8, 1100);
    const DataType type = trial.chance(0.5) ? DataType::fp32 : trial.any_type();
    const double oddity = trial.one_of({0.003, 0.1});
    const Array plain = trial.integers(type, shape, -9, 9);
    const Array x(type, shape, [&](const Shape& i) {
      return is_float(type) && trial.chance(oddity) ? trial.one_of({std::nan(""), -0.0, -infinity})
                                                    : plain.at(i);
    });
    const bool descending = trial.chance(0.5);
    Array sorted(DataType::int64, shape);
    Array best(DataType::int64, with(shape, axis, 1));
    for_each_index(best.shape, [&](const Shape& start) {
      std::vector<double> line;
      for (Index i = 0; i < shape[axis]; ++i) line.push_back(x.at(with(start, axis, i)));
      std::vector<int> order(line.size());
      std::ranges::iota(order, 0);
      std::ranges::sort(order, {}, [&](int i) {
        return std::pair((std::isnan(line[i]) ? 1e9 : line[i]) * (descending ? -1 : 1), i);
      });
      for (Index i = 0; i < shape[axis]; ++i) sorted.set(with(start, axis, i), order[i]);
      const auto nan = std::ranges::find_if(line, [](double value) { return std::isnan(value); });
      best.set(start, nan == line.end() ? order[0] : static_cast<double>(nan - line.begin()));
    });
    const Edge input = trial.strided(x);
    const Index count = trial.between(0, std::min(shape[axis], trial.one_of<Index>({3, 1000})));
    const auto results =
        trial.run({ir::sort(input, axis, descending),
                   ir::arg_reduce(descending ? Reduction::max : Reduction::min, input, axis),
                   ir::slice_axis(ir::sort(trial.strided(x), axis, descending), axis, 0, count)});
    ASSERT_TRUE(agree(results[0], sorted));
    ASSERT_TRUE(agree(results[1], best));
    ASSERT_TRUE(agree(results[2],
                      {sorted.type, with(shape, axis, count), [&](const Shape& i) { return sorted.at(i); }}));
  }
}

}  // namespace
}  // namespace stoker::cpu_test
