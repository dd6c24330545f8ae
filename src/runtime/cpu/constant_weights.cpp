#include "runtime/cpu/constant_weights.h"

#include <algorithm>

#include "base/hash.h"
#include "plan/access.h"
#include "runtime/cpu/decode.h"
#include "shape/operation.h"

namespace stoker::runtime::cpu {

using plan::items;

constexpr std::uint64_t most_block_bytes = 64 << 20;

ConstantWeights::ConstantWeights(const plan::Plan& plan)
    : plan_(plan),
      arena_(std::make_shared<kernels::Arena>(std::min(plan.weight_bytes(), most_block_bytes))),
      uses_(items(plan.buffers()).size()) {
  count_uses(plan.actions());
  for (const plan::Stretch* stretch : items(plan.stretches())) {
    for (const plan::Step* stored : items(stretch->steps())) {
      const plan::CpuStep& step = *stored->work_as_CpuStep();
      for (const plan::CpuView* view : views_of(step)) ++uses_[view->address()->buffer()];
      const plan::CpuView* view = constant_view(step);
      if (view && !stores_.try_emplace(reading_of(step, *view)).second) --uses_[view->address()->buffer()];
    }
  }
}

void ConstantWeights::count_uses(const plan::Actions* actions) {
  for (const plan::Action* action : items(actions)) {
    if (const auto* copy = action->command_as_Copy()) ++uses_[copy->source()];
    if (const auto* append = action->command_as_Append()) ++uses_[append->source()];
    if (const auto* read = action->command_as_ReadSymbols()) ++uses_[read->buffer()];
    if (const auto* loop = action->command_as_While()) count_uses(loop->body());
    if (const auto* choice = action->command_as_If()) {
      count_uses(choice->then_actions());
      count_uses(choice->else_actions());
    }
  }
}

bool ConstantWeights::is_constant(std::uint32_t expression) const {
  return static_cast<shape::Operation>(plan_.expressions()->Get(expression)->operation()) ==
         shape::Operation::constant;
}

std::int64_t ConstantWeights::value(std::uint32_t expression) const {
  return plan_.expressions()->Get(expression)->value();
}

// The buffer, if it is read in no other way, and the view has each of its elements once. Otherwise null.
const plan::Buffer* ConstantWeights::own_buffer(const plan::CpuView& view) const {
  const plan::Buffer& buffer = *plan_.buffers()->Get(view.address()->buffer());
  if (uses_[view.address()->buffer()] > 1 || !is_constant(buffer.offset()) || !is_constant(buffer.bytes()))
    return nullptr;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::uint32_t i = 0; i < items(view.dims()).size(); ++i) {
    const std::int64_t size = value(view.dims()->Get(i));
    if (size != 1) axes.emplace_back(value(view.strides()->Get(i)), size);
  }
  std::ranges::sort(axes);
  std::int64_t elements = 1;
  for (const auto& [stride, size] : axes) {
    if (stride != elements) return nullptr;
    elements = shape::apply(shape::Operation::mul, elements, size);
  }
  const std::int64_t bytes = value(buffer.bytes());
  const bool is_whole =
      elements == bytes / static_cast<std::int64_t>(size_of(static_cast<DataType>(view.type())));
  return is_whole ? &buffer : nullptr;
}

const plan::CpuView* ConstantWeights::constant_view(const plan::CpuStep& step) const {
  const bool is_contraction =
      step.operation() == plan::CpuOperation::matmul || step.operation() == plan::CpuOperation::conv;
  if (!is_contraction || items(step.operands()).size() != 2) return nullptr;
  const plan::CpuView& view = *step.operands()->Get(1);
  const auto are_constant = [&](const auto& expressions) {
    return std::all_of(expressions.begin(), expressions.end(),
                       [&](std::uint32_t index) { return is_constant(index); });
  };
  if (plan_.buffers()->Get(view.address()->buffer())->storage() != plan::Storage::weight ||
      !is_constant(view.address()->offset()) || !are_constant(items(view.dims())) ||
      !are_constant(items(view.strides()))) {
    return nullptr;
  }
  return &view;
}

ConstantWeights::Reading ConstantWeights::reading_of(const plan::CpuStep& step,
                                                     const plan::CpuView& view) const {
  std::vector<std::int64_t> facts{static_cast<int>(step.operation()),
                                  step.groups(),
                                  step.allow_bf16(),
                                  step.has_byte_factors(),
                                  step.has_reduced_weights(),
                                  step.operands()->Get(0)->type(),
                                  view.type()};
  for (const std::uint32_t dim : items(view.dims())) facts.push_back(value(dim));
  for (const std::uint32_t stride : items(view.strides())) facts.push_back(value(stride));
  for (const plan::CpuSliding* axis : items(step.sliding()))
    facts.insert(facts.end(), {axis->stride(), axis->dilation()});
  return {view.address()->buffer(), value(view.address()->offset()),
          hash_bytes(std::as_bytes(std::span(facts)))};
}

std::shared_ptr<kernels::PackedWeights> ConstantWeights::find_store(const plan::CpuStep& step,
                                                                    const Weights& weights) {
  const plan::CpuView* view = constant_view(step);
  if (!view) return nullptr;
  std::shared_ptr<kernels::PackedWeights>& store = stores_.at(reading_of(step, *view));
  if (!store) store = create_store(*view, weights);
  return store;
}

std::shared_ptr<kernels::PackedWeights> ConstantWeights::create_store(const plan::CpuView& view,
                                                                      const Weights& weights) const {
  const plan::Buffer* buffer = own_buffer(view);
  if (!buffer) return std::make_shared<kernels::PackedWeights>(arena_);
  SharedWeight* shared = weights.shared_at(value(buffer->offset()));
  if (shared && shared->packed) return shared->packed;
  auto store = std::make_shared<kernels::PackedWeights>(
      arena_, std::span(weights.at(value(buffer->offset())), value(buffer->bytes())));
  if (shared) shared->packed = store;
  return store;
}

Weights::Uses ConstantWeights::uses() const {
  Weights::Uses uses;
  for (const plan::Stretch* stretch : items(plan_.stretches())) {
    for (const plan::Step* stored : items(stretch->steps())) {
      const plan::CpuStep& step = *stored->work_as_CpuStep();
      const plan::CpuView* view = constant_view(step);
      const plan::Buffer* buffer = view ? own_buffer(*view) : nullptr;
      if (buffer) uses[value(buffer->offset())] = reading_of(step, *view).manner;
    }
  }
  return uses;
}

}  // namespace stoker::runtime::cpu
