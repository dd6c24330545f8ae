#include "codegen/cpu/step_writer.h"

#include <algorithm>

namespace stoker::codegen::cpu {
namespace {

std::int64_t element_size(DataType type) { return static_cast<std::int64_t>(size_of(type)); }

std::unique_ptr<plan::CpuProgramT> describe_code(const scalar::Program& code) {
  auto program = std::make_unique<plan::CpuProgramT>();
  for (const auto& [type, bits] : code.literals)
    program->literals.emplace_back(bits, static_cast<std::uint8_t>(type));
  for (const auto& [opcode, type, slots] : code.instructions) {
    program->instructions.emplace_back(slots[0], slots[1], slots[2], static_cast<std::uint8_t>(opcode),
                                       static_cast<std::uint8_t>(type));
  }
  return program;
}

}  // namespace

std::unique_ptr<plan::CpuViewT> StepWriter::describe(const View& view, std::vector<BufferId>& touched,
                                                     plan::StepT& step) {
  if (!std::ranges::contains(touched, view.buffer)) touched.push_back(view.buffer);
  std::uint64_t bytes = size_of(view.type);
  for (int axis = 0; axis < view.rank(); ++axis)
    bytes *= view.strides[axis] == 0 ? 1 : view.shape[axis].hint();
  step.bytes += bytes;

  auto description = std::make_unique<plan::CpuViewT>();
  description->address =
      std::make_unique<plan::Address>(plan_.address(view.buffer, view.offset * element_size(view.type)));
  description->type = static_cast<std::uint8_t>(view.type);
  description->dims = plan_.expressions(view.shape);
  description->strides = plan_.expressions(view.strides);
  return description;
}

plan::CpuStepT& StepWriter::add(plan::CpuOperation operation, const std::optional<View>& result,
                                const std::vector<View>& operands, const std::optional<Program>& program,
                                const Dim& cost) {
  auto& [description, reads, writes] = steps_.emplace_back();
  description.kind = plan::EnumNameCpuOperation(operation);
  description.nodes = origins;
  description.work.Set(plan::CpuStepT());
  plan::CpuStepT& step = *description.work.AsCpuStep();
  step.operation = operation;
  for (const View& operand : operands) step.operands.push_back(describe(operand, reads, description));
  if (program) {
    step.program = describe_code(program->code);
    for (const View& argument : program->arguments)
      step.program->arguments.push_back(describe(argument, reads, description));
    for (const auto& [argument, lookup] : program->lookups) {
      step.program->arguments[argument]->lookup = std::make_unique<plan::CpuLookup>(
          program->find(lookup.indices), plan_.expression(lookup.count), plan_.expression(lookup.stride));
    }
  }
  if (result) {
    step.result = describe(*result, writes, description);
    description.operations = static_cast<std::uint64_t>(result->elements().hint()) * cost.hint();
  }
  return step;
}

View StepWriter::temporary(DataType type, const Dims& shape) {
  const Dim bytes = product(shape) * element_size(type);
  const BufferId buffer = plan_.temporary(bytes);
  buffers_.temporaries[buffer] = bytes.bounds().max;
  return View::dense(buffer, type, shape);
}

View StepWriter::weight(DataType type, const Dims& shape, const Bytes& bytes) {
  const BufferId buffer = plan_.weight(bytes);
  buffers_.weights[buffer] = std::ssize(bytes);
  return View::dense(buffer, type, shape);
}

std::vector<Step> StepWriter::finish() && {
  mark_chains(steps_, buffers_, plan_.description());
  return std::move(steps_);
}

void StepWriter::copy(const View& from, const View& to) {
  if (from.is_same(to) || to.elements() == 0) return;
  ProgramWriter writer;
  const ProgramWriter::Value value = writer.convert(writer.argument(from), to.type);
  add(plan::CpuOperation::map, to, {}, std::move(writer).finish(value), 0);
  steps_.back().description.kind = "copy";
}

View StepWriter::dense_copy(const View& x, DataType type) {
  View result = temporary(type, x.shape);
  copy(x, result);
  return result;
}

View StepWriter::as_type(const View& x, DataType type) { return x.type == type ? x : dense_copy(x, type); }

View StepWriter::conform(const View& x, DataType type, bool (View::*suits)() const) {
  return x.type == type && (x.*suits)() ? x : dense_copy(x, type);
}

View StepWriter::reshape(const View& x, const Dims& shape) {
  const std::optional<View> reshaped = x.reshaped(shape);
  return reshaped ? *reshaped : View::dense(dense_copy(x, x.type).buffer, x.type, shape);
}

}  // namespace stoker::codegen::cpu
