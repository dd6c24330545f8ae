#include "cpu/trial.h"

#include <hwy/targets.h>
#include <omp.h>
#include <stoker/engine.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "base/data_type.h"
#include "codegen/cpu/target.h"
#include "codegen/lower.h"
#include "cpu/layout.h"
#include "runtime/from_image.h"

namespace stoker::cpu_test {

void for_each_index(const Shape& shape, const std::function<void(const Shape&)>& use) {
  Shape index(shape.size());
  for (Index left = kernels::product(shape); left > 0; --left) {
    use(index);
    for (auto axis = std::ssize(shape) - 1; axis >= 0 && ++index[axis] == shape[axis]; --axis)
      index[axis] = 0;
  }
}

Shape with(Shape shape, int axis, Index value) {
  shape[axis] = value;
  return shape;
}

Array::Array(DataType type, Shape shape)
    : type(type), shape(std::move(shape)), bytes(kernels::product(this->shape) * size_of(type)) {}

Array::Array(DataType type, const Shape& shape, const std::function<double(const Shape&)>& element)
    : Array(type, shape) {
  for_each_index(shape, [&](const Shape& index) { set(index, element(index)); });
}

double Array::operator[](Index position) const {
  return read_element<double>(type, &bytes.at(position * size_of(type)));
}

Index Array::position_of(const Shape& index) const {
  Index position = 0;
  const Index* at = index.data() + (index.size() - shape.size());
  for (const Index size : shape) position = position * size + *at++ % size;
  return position;
}

double Array::at(const Shape& index) const { return (*this)[position_of(index)]; }

void Array::set(const Shape& index, double value) {
  std::byte* to = &bytes.at(position_of(index) * size_of(type));
  if (is_integer(type) && value < 0) return write_element(type, to, static_cast<Index>(value));
  write_element(type, to, value);
}

testing::AssertionResult agree(const Array& actual, const Array& expected, double tolerance) {
  if (actual.type != expected.type || actual.shape != expected.shape) {
    return testing::AssertionFailure()
           << "got " << to_string(actual.type) << testing::PrintToString(actual.shape) << " for "
           << to_string(expected.type) << testing::PrintToString(expected.shape);
  }
  for (Index i = 0; i < actual.size(); ++i) {
    const double got = actual[i];
    const double wanted = expected[i];
    const bool is_near =
        std::isfinite(wanted) && std::abs(got - wanted) <= tolerance * (1 + std::abs(wanted));
    if (is_near || got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    return testing::AssertionFailure()
           << "element " << i << " of " << to_string(actual.type) << testing::PrintToString(actual.shape)
           << " is " << got << ", not " << wanted;
  }
  return testing::AssertionSuccess();
}

Trial::Trial(int seed)
    : trace_(__FILE__, __LINE__, "seed " + std::to_string(seed)), random_(seed), is_symbolic_(chance(0.5)) {
  // Better instruction sets have lower bits. Any trial may lose the best one, or all that use vectors.
  const std::int64_t supported = hwy::SupportedTargets();
  const std::int64_t without_avx512 = supported & ~(HWY_AVX2 - 1);
  hwy::SetSupportedTargetsForTest(
      std::array{supported, without_avx512, std::int64_t{HWY_STATIC_TARGET}}[seed % 3]);
}

Trial::~Trial() { hwy::SetSupportedTargetsForTest(0); }

Index Trial::between(Index least, Index most) { return std::uniform_int_distribution(least, most)(random_); }

Shape Trial::any_shape(int rank) {
  Shape shape(rank);
  for (Index& size : shape) size = chance(0.03) ? 0 : between(1, 5);
  if (rank > 0 && chance(0.4)) shape[between(0, rank - 1)] = between(6, rank <= 2 ? 1500 : 70);
  return shape;
}

ir::Axes Trial::any_order(int rank) {
  ir::Axes order(rank);
  std::ranges::iota(order, 0);
  std::ranges::shuffle(order, random_);
  return order;
}

Array Trial::integers(DataType type, const Shape& shape, Index least, Index most) {
  if (!is_float(type) && !is_signed_integer(type)) least = std::max<Index>(least, 0);
  return {type, shape, [&](const Shape&) { return between(least, type == DataType::boolean ? 1 : most); }};
}

Array Trial::reals(DataType type, const Shape& shape, double deviation) {
  std::normal_distribution normal(0.0, deviation);
  return {type, shape, [&](const Shape&) { return normal(random_); }};
}

Dims Trial::dims(const Shape& shape) {
  Dims dims;
  for (const Index size : shape) dims.push_back(symbols_.contains(size) ? symbols_.at(size) : size);
  return dims;
}

Edge Trial::input(const Array& array, bool is_fixed) {
  for (const Index size : array.shape) {
    if (symbols_.contains(size)) continue;
    symbols_[size] =
        is_symbolic_ && !is_fixed && size != 1 ? graph.add_symbol("n" + std::to_string(size)) : size;
  }
  inputs_.push_back(array);
  const Dims shape = is_fixed ? Dims(array.shape.begin(), array.shape.end()) : dims(array.shape);
  return graph.add_input("x" + std::to_string(inputs_.size()), {array.type, shape});
}

Edge Trial::strided(const Array& array, bool is_fixed) {
  const Edge plain = input(array, is_fixed);
  const int rank = plain->rank();
  if (rank == 0 || array.size() == 0 || chance(0.4)) return plain;
  if (chance(0.5)) {
    const ir::Axes order = any_order(rank);
    const auto permuted = [](const Shape& values, const ir::Axes& by) {
      Shape result;
      for (const int axis : by) result.push_back(values[axis]);
      return result;
    };
    const ir::Axes back = ir::inverse(order);
    const Array stored(array.type, permuted(array.shape, order),
                       [&](const Shape& i) { return array.at(permuted(i, back)); });
    return ir::transpose(input(stored, is_fixed), back);
  }
  const auto axis = static_cast<int>(between(0, rank - 1));
  const auto step = one_of<Index>({1, 2, -1});
  const Index size = array.shape[axis];
  const Index start = step < 0 ? size : 1;
  Array stored = integers(array.type, with(array.shape, axis, 2 * size + 1));
  for_each_index(array.shape,
                 [&](const Shape& i) { stored.set(with(i, axis, start + i[axis] * step), array.at(i)); });
  Dims shape = plain->shape;
  shape[axis] = 2 * size + 1;
  inputs_.push_back(stored);
  const Edge wide = graph.add_input("x" + std::to_string(inputs_.size()), {array.type, shape});
  return ir::slice_axis(wide, axis, start, plain->shape[axis], step);
}

Edge Trial::constant(const Array& array) {
  return ir::constant(graph, {array.type, Dims(array.shape.begin(), array.shape.end())},
                      Bytes::copy_of(array.bytes));
}

std::vector<Array> Trial::run(const ir::Edges& outputs, Precision precision) {
  for (const Edge output : outputs) graph.add_output("y" + std::to_string(graph.outputs().size()), output);
  codegen::PlanBuilder plan;
  plan.description().threads = between(1, 3);
  codegen::lower(graph, *codegen::make_cpu_target(precision), plan);
  steps_.clear();
  for (const auto& stretch : plan.description().stretches) {
    for (const auto& step : stretch->steps) steps_.push_back(step->kind);
  }
  Context context = runtime::engine_from_image(plan.finish(), cpu()).create_context();

  std::vector<Shape> shapes;
  std::vector<const void*> input_pointers;
  for (const Array& input : inputs_) {
    shapes.push_back(input.shape);
    input_pointers.push_back(input.bytes.data());
  }
  std::vector<Array> results;
  std::vector<void*> output_pointers;
  for (const Shape& shape : context.output_shapes(shapes)) {
    Array& result = results.emplace_back(graph.outputs()[results.size()].edge->type, shape);
    std::ranges::fill(result.bytes, std::byte{0x55});
    output_pointers.push_back(result.bytes.data());
  }
  context.infer(input_pointers, output_pointers, nullptr, shapes);

  // With no other thread present, this one takes their shares too, in other runs and in another order.
  const std::vector<Array> shared_out = results;
  const int levels = omp_get_max_active_levels();
  omp_set_max_active_levels(0);
  context.infer(input_pointers, output_pointers, nullptr, shapes);
  omp_set_max_active_levels(levels);
  for (const auto& [alone, together] : std::views::zip(results, shared_out))
    EXPECT_TRUE(alone.bytes == together.bytes) << "the bits depend on which thread does what";
  return results;
}

}  // namespace stoker::cpu_test
