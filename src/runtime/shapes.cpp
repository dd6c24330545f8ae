#include "runtime/shapes.h"

#include <algorithm>
#include <ranges>

#include "plan/access.h"
#include "plan/describe.h"
#include "runtime/messages.h"
#include "shape/operation.h"

namespace stoker::runtime {
namespace {

using plan::Known;

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw WrongShape(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void refuse_range(const Binding& input, std::size_t axis, std::int64_t size) {
  const std::int64_t max = input.range.max[axis];
  refuse("{}: {} is outside this plan's range {}..{}; rebuild with --shape {}=...", binding_text(input),
         axis == 0 ? fmt::format("batch {}", size) : fmt::format("size {} of dimension {}", size, axis),
         input.range.min[axis], max == unbounded ? "" : std::to_string(max), input.name);
}

}  // namespace

Shapes::Shapes(const EngineState& engine)
    : engine_(engine),
      symbols_(plan::items(engine.plan().symbols()).size()),
      values_(engine.program().optimum_values()),
      inputs_(engine.info().input_count) {
  for (const Binding& binding : engine.info().bindings) {
    dims_.push_back(&plan::items(plan::binding_at(engine.plan(), binding.index).dims()));
  }
}

bool Shapes::are_current(const InputShapes& shapes) const {
  if (const auto given = shapes.shapes()) return std::ranges::equal(*given, inputs_);
  return batch_ && *batch_ == shapes.batch();
}

void Shapes::change(const InputShapes& shapes) {
  is_set_ = false;
  batch_.reset();
  if (const auto given = shapes.shapes()) {
    take_shapes(*given);
  } else {
    take_batch(shapes.batch());
  }

  // Backwards, so that the first dimension with a symbol has the last word.
  const std::span<const Binding> inputs = engine_.info().inputs();
  for (const Binding& input : inputs) check_range(input);
  for (const Binding& input : std::views::reverse(inputs)) {
    for (std::size_t axis = input.dims.size(); axis-- > 0;) {
      const plan::Expression& dim = *engine_.plan().expressions()->Get(dims(input.index)[axis]);
      if (static_cast<shape::Operation>(dim.operation()) == shape::Operation::symbol) {
        symbols_[dim.value()] = inputs_[input.index][axis];
      }
    }
  }
  engine_.program().update(Known::from_shapes, symbols_, values_);
  start_run();

  for (const Binding& input : inputs) check_agreement(input);
  for (const plan::Check* check : engine_.shape_checks()) {
    if (values_[check->condition()] == 0) {
      refuse("the model cannot take these shapes: {}", plan::message_at(engine_.plan(), check->message()));
    }
  }
  check_sizes();
  is_set_ = true;
}

void Shapes::take_shapes(std::span<const Shape> shapes) {
  if (shapes.size() != inputs_.size()) {
    refuse("{} shapes were given for {} inputs ({})", shapes.size(), inputs_.size(),
           names_text(engine_.info().inputs()));
  }
  std::ranges::copy(shapes, inputs_.begin());
}

void Shapes::take_batch(std::optional<std::int64_t> batch) {
  const PlanInfo& info = engine_.info();
  for (const Binding& input : info.inputs()) {
    Shape& shape = inputs_[input.index] = input.dims;
    const bool takes_batch = batch && !shape.empty() && shape[0] == dynamic;
    if (std::count(shape.begin() + (takes_batch ? 1 : 0), shape.end(), dynamic) > 0) {
      refuse("{} has the shape {}: give {}each input's shape", binding_text(input), shape_text(input.dims),
             batch ? "not a batch size but " : "a batch size or ");
    }
    if (takes_batch) shape[0] = *batch;
  }
  if (batch && info.batch.min == info.batch.max && *batch != info.batch.min) {
    refuse("batch {} is outside this plan's range {}..{}; rebuild it with --shape", *batch, info.batch.min,
           info.batch.max);
  }
  batch_.emplace(batch);
}

void Shapes::check_range(const Binding& input) const {
  const Shape& shape = inputs_[input.index];
  const auto refuse_shape = [&] {
    refuse("{}: the shape {} does not match {}", binding_text(input), shape_text(shape),
           shape_text(input.dims));
  };
  if (shape.size() != input.dims.size()) refuse_shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] >= input.range.min[axis] && shape[axis] <= input.range.max[axis]) continue;
    if (input.dims[axis] != dynamic) refuse_shape();
    refuse_range(input, axis, shape[axis]);
  }
}

void Shapes::check_agreement(const Binding& input) const {
  if (has_shape(input.index, inputs_[input.index])) return;
  refuse("{}: the shape {} must be {}, to agree with the inputs' other dimensions", binding_text(input),
         shape_text(inputs_[input.index]), shape_text(shape(input.index)));
}

void Shapes::check_sizes() const {
  for (const Binding& binding : engine_.info().bindings) {
    if (binding.waits_for_size()) continue;
    const std::uint32_t buffer = plan::binding_at(engine_.plan(), binding.index).buffer();
    const std::int64_t size = bytes(binding.index);
    if (size < 0 || size == unbounded) {
      refuse("{} would have the shape {}, which no tensor can", binding_text(binding),
             shape_text(shape(binding.index)));
    }
    // The staging and the steps go by the range and the buffer, and the caller by the dimensions.
    if (size != values_[engine_.plan().buffers()->Get(buffer)->bytes()] ||
        size > plan::dense_bytes(binding.type, binding.range.max)) {
      fail(ErrorCode::invalid_plan, "the plan is malformed: {} has two sizes", binding_text(binding));
    }
  }
}

void Shapes::start_run() {
  const std::span<const std::uint32_t> run_symbols = engine_.program().run_symbols();
  if (run_symbols.empty()) return;
  for (const std::uint32_t symbol : run_symbols) symbols_[symbol] = 0;
  engine_.program().update(Known::during_run, symbols_, values_);
}

void Shapes::assign(const flatbuffers::Vector<std::uint32_t>& symbols, std::span<const std::int64_t> values) {
  for (std::uint32_t i = 0; i < symbols.size(); ++i) symbols_[symbols[i]] = values[i];
  engine_.program().update(Known::during_run, symbols_, values_);
}

Shape Shapes::shape(int binding, Known latest) const {
  Shape shape;
  shape.reserve(dims(binding).size());
  for (const std::uint32_t dim : dims(binding)) {
    shape.push_back(engine_.program().known(dim) <= latest ? values_[dim] : dynamic);
  }
  return shape;
}

bool Shapes::has_shape(int binding, const Shape& shape) const {
  return std::equal(shape.begin(), shape.end(), dims(binding).begin(), dims(binding).end(),
                    [&](std::int64_t size, std::uint32_t dim) { return size == values_[dim]; });
}

std::int64_t Shapes::bytes(int binding) const {
  auto bytes = static_cast<std::int64_t>(size_of(engine_.info().bindings[binding].type));
  for (const std::uint32_t dim : dims(binding)) {
    if (values_[dim] < 0) return -1;
    bytes = shape::apply(shape::Operation::mul, bytes, values_[dim]);
  }
  return bytes;
}

std::int64_t Shapes::scratch_bytes() const {
  return plan::aligned_bytes(values_[engine_.plan().scratch_bytes()]);
}

}  // namespace stoker::runtime
