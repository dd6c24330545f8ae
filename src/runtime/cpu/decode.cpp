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
  for (const plan::CpuView* view : views_of(step)) validate_view(plan, *view);
  validate_expressions(plan, step.values());
  expect((step.result() == nullptr) == (operation == CpuOperation::check),
         "lacks a result, or has one too many");
  if (step.result() != nullptr) {
    const plan::Buffer& buffer = *plan.buffers()->Get(step.result()->address()->buffer());
    expect(buffer.storage() != plan::Storage::weight, "writes to the weights");
  }
  if (operation == CpuOperation::check || operation == CpuOperation::gather ||
      operation == CpuOperation::scatter) {
    expect(step.message() < items(plan.messages()).size(), "refers to a missing message");
  }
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

kernels::Layout layout_of(const plan::Plan& plan, const plan::CpuView& view, const Frame& frame) {
  kernels::Layout layout{static_cast<DataType>(view.type())};
  const Index size = layout.element_size();
  const Index offset = frame.values[view.address()->offset()];
  Index elements = 1;
  Index lowest = offset;
  Index highest = offset;
  for (std::uint32_t axis = 0; axis < items(view.dims()).size(); ++axis) {
    const Index dim = frame.values[view.dims()->Get(axis)];
    expect(dim >= 0, "has a negative dimension");
    const Index stride = dim == 1 ? 0 : saturating_product(frame.values[view.strides()->Get(axis)], size);
    layout.dims.push_back(dim);
    layout.strides.push_back(stride);
    elements = saturating_product(elements, dim);
    Index& end = stride < 0 ? lowest : highest;
    end = shape::apply(shape::Operation::add, end, saturating_product(dim - 1, stride));
  }
  if (elements > Index{1} << 52) fail(ErrorCode::out_of_memory, "a tensor has over 2^52 elements");
  const Index bytes = frame.values[plan.buffers()->Get(view.address()->buffer())->bytes()];
  expect(elements == 0 || (lowest >= 0 && highest <= bytes - size && offset % size == 0),
         "reaches outside its buffer");
  return layout;
}

}  // namespace stoker::runtime::cpu
