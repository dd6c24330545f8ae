#pragma once

// Runs small graphs on the CPU target, with no passes, so that tests can compare them with plain loops.

#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <vector>

#include "ir/builder.h"

namespace stoker::cpu_test {

using ir::Edge;
using Index = std::int64_t;

/// Calls `use` with each index of a shape, in row-major order.
void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& use);
Shape with(Shape shape, int axis, Index value);

struct Array {
  Array(DataType type, Shape shape);
  Array(DataType type, const Shape& shape, const std::function<double(const Shape&)>& element);

  Index size() const { return std::ssize(bytes) / static_cast<Index>(size_of(type)); }
  double operator[](Index position) const;
  /// Repeats along dimensions of 1, and along missing leading axes.
  double at(const Shape& index) const;
  void set(const Shape& index, double value);

  DataType type;
  Shape shape;
  std::vector<std::byte> bytes;

 private:
  Index position_of(const Shape& index) const;
};

/// Each element may be off by `tolerance` times one more than its size. Infinities and NaNs must match.
testing::AssertionResult agree(const Array& actual, const Array& expected, double tolerance = 0);

/// One graph. The seed chooses the instruction set, the number of threads and whether sizes are symbolic.
class Trial {
 public:
  explicit Trial(int seed);
  ~Trial();

  Index between(Index least, Index most);
  bool chance(double probability) { return std::bernoulli_distribution(probability)(random_); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  DataType any_type() { return static_cast<DataType>(between(0, static_cast<int>(DataType::fp64))); }
  /// At times empty, and at times with one long axis.
  Shape any_shape(int rank);
  ir::Axes any_order(int rank);
  /// Integers in a range, as far as the type holds them. Sums of these are exact, in any order.
  Array integers(DataType type, const Shape& shape, Index least = -3, Index most = 3);
  Array reals(DataType type, const Shape& shape, double deviation = 1);

  /// Equal sizes give one symbol, in the trials that have symbols.
  Dims dims(const Shape& shape);
  Edge input(const Array& array, bool is_fixed = false);
  /// An input that may be stored transposed, backwards or with gaps.
  Edge strided(const Array& array, bool is_fixed = false);
  Edge constant(const Array& array);

  std::vector<Array> run(const ir::Edges& outputs, Precision precision = Precision::fp32);
  Array run(Edge output) { return run(ir::Edges{output}).front(); }
  /// The kinds of the steps that were last run.
  const std::vector<std::string>& steps() const { return steps_; }

  ir::Graph graph;

 private:
  testing::ScopedTrace trace_;
  std::mt19937_64 random_;
  bool is_symbolic_;
  std::map<Index, Dim> symbols_;
  std::vector<Array> inputs_;
  std::vector<std::string> steps_;
};

}  // namespace stoker::cpu_test
