#include "runtime/cpu/decode.h"

#include <algorithm>

#include "base/error.h"
#include "plan/access.h"
#include "shape/operation.h"

namespace stoker::runtime::cpu {
namespace {

using kernels::Index;
using plan::CpuOperation;
using plan::items;
using scalar::Opcode;

void expect(bool holds, std::string_view fault) {
  if (!holds) fail(ErrorCode::invalid_plan, "a CPU step {}", fault);
}

Index saturating_product(Index a, Index b) { return shape::apply(shape::Operation::mul, a, b); }

void validate_expressions(const plan::Plan& plan, const flatbuffers::Vector<std::uint32_t>* indices) {
  for (const std::uint32_t index : items(indices)) {
    expect(index < items(plan.expressions()).size(), "refers to a missing expression");
  }
}

void validate_view(const plan::Plan& plan, const plan::CpuView& view) {
  expect(view.address()->buffer() < items(plan.buffers()).size(), "refers to a missing buffer");
  expect(view.address()->offset() < items(plan.expressions()).size(), "refers to a missing expression");
  expect(static_cast<DataType>(view.type()) <= DataType::fp64, "has an unknown type");
  expect(items(view.dims()).size() == items(view.strides()).size(),
         "has a view without a stride for each axis");
  validate_expressions(plan, view.dims());
  validate_expressions(plan, view.strides());
}

void validate_lookup(const plan::Plan& plan, const plan::CpuStep& step, const plan::CpuView& view) {
  expect(step.operation() == CpuOperation::map && step.program() != nullptr && &view != step.result(),
         "has a lookup outside the arguments of a map");
  const plan::CpuLookup& lookup = *view.lookup();
  expect(std::max(lookup.count(), lookup.stride()) < items(plan.expressions()).size(),
         "refers to a missing expression");
  const auto& arguments = items(step.program()->arguments());
  expect(lookup.indices() < arguments.size(), "has a lookup without indices");
  const plan::CpuView& indices = *arguments[lookup.indices()];
  const auto type = static_cast<DataType>(indices.type());
  expect(indices.lookup() == nullptr && (type == DataType::int32 || type == DataType::int64),
         "has a lookup whose indices are not plain integers");
}

bool is_associative(Opcode opcode) {
  using enum Opcode;
  return std::ranges::contains(std::array{add, mul, min, max, bit_and, bit_or}, opcode);
}

}  // namespace

std::vector<const plan::CpuView*> views_of(const plan::CpuStep& step) {
  std::vector<const plan::CpuView*> views;
  for (const plan::CpuView* view : items(step.operands())) views.push_back(view);
  if (step.program() != nullptr) {
    for (const plan::CpuView* view : items(step.program()->arguments())) views.push_back(view);
  }
  if (step.result() != nullptr) views.push_back(step.result());
  return views;
}

scalar::Program program_of(const plan::CpuStep& step) {
  scalar::Program program;
  if (step.operation() != CpuOperation::map) program.inputs.push_back(DataType::fp32);
  for (const plan::CpuView* view : items(step.program()->arguments())) {
    program.inputs.push_back(static_cast<DataType>(view->type()));
  }
  for (const plan::CpuLiteral* literal : items(step.program()->literals())) {
    program.literals.push_back({static_cast<DataType>(literal->type()), literal->bits()});
  }
  for (const plan::CpuInstruction* stored : items(step.program()->instructions())) {
    program.instructions.push_back({static_cast<Opcode>(stored->opcode()),
                                    static_cast<DataType>(stored->type()),
                                    {stored->a(), stored->b(), stored->c()}});
  }
  return program;
}

void validate(const plan::Plan& plan, const plan::CpuStep& step) {
  const CpuOperation operation = step.operation();
  expect(operation <= CpuOperation::MAX, "has an operation that this release does not know");
  bool can_fail = operation == CpuOperation::check || operation == CpuOperation::gather ||
                  operation == CpuOperation::scatter;
  for (const plan::CpuView* view : views_of(step)) {
    validate_view(plan, *view);
    if (view->lookup() == nullptr) continue;
    validate_lookup(plan, step, *view);
    can_fail = true;
  }
  validate_expressions(plan, step.values());
  expect((step.result() == nullptr) == (operation == CpuOperation::check),
         "lacks a result, or has one too many");
  if (step.result() != nullptr) {
    const plan::Buffer& buffer = *plan.buffers()->Get(step.result()->address()->buffer());
    expect(buffer.storage() != plan::Storage::weight, "writes to the weights");
  }
  if (can_fail) expect(step.message() < items(plan.messages()).size(), "refers to a missing message");
  if (const plan::CpuProgram* program = step.program()) {
    expect(plan::is_aligned(program->literals()), "has literals that are not aligned");
    expect(program_of(step).is_valid(), "has a malformed program");
  }
  if (const auto combine = step.combine())
    expect(is_associative(static_cast<Opcode>(*combine)), "has an unknown reduction");
  expect(plan::is_aligned(step.sliding()), "has a window that is not aligned");
  for (const plan::CpuSliding* axis : items(step.sliding())) {
    const auto [least, most] = std::minmax({axis->size(), axis->stride(), axis->dilation()});
    expect(least > 0 && axis->before() >= 0 && std::max(most, axis->before()) <= Index{1} << 30,
           "has a malformed window");
  }
}

SizedView::SizedView(const plan::Plan& plan, const plan::CpuView& view, const Frame& frame)
    : layout_{static_cast<DataType>(view.type())},
      address_(*view.address()),
      buffer_bytes_(plan.buffers()->Get(address_.buffer())->bytes()) {
  const std::uint32_t rank = items(view.dims()).size();
  sources_.reserve(std::size_t{2} * rank);
  layout_.dims.reserve(rank);
  layout_.strides.reserve(rank);
  Index elements = 1;
  for (std::uint32_t axis = 0; axis < rank; ++axis) {
    const auto [size, stride] = add_axis(view.dims()->Get(axis), view.strides()->Get(axis), frame);
    layout_.dims.push_back(size);
    layout_.strides.push_back(stride);
    elements = saturating_product(elements, size);
  }
  if (elements > Index{1} << 52) fail(ErrorCode::out_of_memory, "a tensor has over 2^52 elements");
  if (const plan::CpuLookup* lookup = view.lookup())
    entries_ = add_axis(lookup->count(), lookup->stride(), frame);
}

SizedView::Axis SizedView::add_axis(std::uint32_t size, std::uint32_t stride, const Frame& frame) {
  const auto read = [&](std::uint32_t expression) {
    return sources_.emplace_back(expression, frame.values[expression]).second;
  };
  Axis axis{read(size), 0};
  expect(axis.size >= 0, "has a negative dimension");
  if (axis.size != 1) axis.stride = saturating_product(read(stride), layout_.element_size());
  Index& end = axis.stride < 0 ? lowest_ : highest_;
  end = shape::apply(shape::Operation::add, end, saturating_product(axis.size - 1, axis.stride));
  is_empty_ |= axis.size == 0;
  return axis;
}

bool SizedView::holds_in(const Frame& frame) const {
  return std::ranges::all_of(sources_,
                             [&](const auto& source) { return frame.values[source.first] == source.second; });
}

void SizedView::check_bounds(const Frame& frame) const {
  if (is_empty_) return;
  const Index offset = frame.values[address_.offset()];
  const Index bytes = frame.values[buffer_bytes_];
  const Index size = layout_.element_size();
  expect(offset >= 0 && offset < bytes && offset + lowest_ >= 0 && highest_ <= bytes - offset - size &&
             offset % size == 0,
         "reaches outside its buffer");
}

}  // namespace stoker::runtime::cpu
