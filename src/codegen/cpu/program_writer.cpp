#include "codegen/cpu/program_writer.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/data_type.h"

namespace stoker::codegen::cpu {
namespace {

using scalar::Opcode;
using Value = ProgramWriter::Value;

template <class T>
std::size_t find_or_add(std::vector<T>& list, const T& item) {
  const std::size_t index = std::ranges::find(list, item) - list.begin();
  if (index == list.size()) list.push_back(item);
  return index;
}

}  // namespace

std::size_t Program::find(const View& view) const {
  std::size_t i = 0;
  while (i < arguments.size() && (lookups.contains(i) || !arguments[i].is_same(view))) ++i;
  return i;
}

Value ProgramWriter::add(Kind kind, std::size_t index, DataType type) {
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& entry) { return entry.kind == kind && entry.index == index; });
  if (found != entries_.end()) return static_cast<Value>(found - entries_.begin());
  entries_.push_back({kind, static_cast<int>(index), type});
  return static_cast<Value>(entries_.size()) - 1;
}

Value ProgramWriter::element() {
  program_.code.inputs.push_back(DataType::fp32);
  return add(Kind::input, 0, DataType::fp32);
}

Value ProgramWriter::add_argument(const View& view) {
  program_.arguments.push_back(view);
  program_.code.inputs.push_back(view.type);
  return add(Kind::input, program_.code.inputs.size() - 1, view.type);
}

Value ProgramWriter::argument(const View& view) {
  const std::size_t from_end = program_.arguments.size() - program_.find(view);
  return from_end == 0 ? add_argument(view)
                       : add(Kind::input, program_.code.inputs.size() - from_end, view.type);
}

Value ProgramWriter::argument(const View& view, const Lookup& lookup) {
  argument(lookup.indices);
  program_.lookups.emplace(program_.arguments.size(), lookup);
  return add_argument(view);
}

Value ProgramWriter::literal(scalar::Literal literal) {
  return add(Kind::literal, find_or_add(program_.code.literals, literal), literal.type);
}

Value ProgramWriter::apply(Opcode opcode, DataType type, std::span<const Value> operands) {
  scalar::Instruction instruction{opcode, type, {}};
  std::ranges::copy(operands, instruction.slots.begin());
  return add(Kind::instruction, find_or_add(program_.code.instructions, instruction), type);
}

Value ProgramWriter::convert(Value value, DataType type) {
  const Entry entry = entries_[value];
  if (entry.type == type) return value;
  if (entry.kind == Kind::literal && is_half(entry.type) && type == DataType::fp32) {
    const auto widen = entry.type == DataType::fp16 ? fp16_to_float : bf16_to_float;
    return literal({type, std::bit_cast<std::uint32_t>(widen(program_.code.literals[entry.index].bits))});
  }
  return apply(Opcode::cast, type, std::array{value});
}

int ProgramWriter::number(Value value) const {
  const Entry& entry = entries_[value];
  const std::array firsts{0, program_.code.first_literal(), program_.code.first_instruction()};
  return firsts[static_cast<int>(entry.kind)] + entry.index;
}

Program ProgramWriter::finish(Value result) && {
  // A program gives its last value.
  if (number(result) != program_.code.size() - 1) {
    program_.code.instructions.push_back(
        {Opcode::bitcast, entries_[result].type, {static_cast<std::uint8_t>(result)}});
  }
  for (scalar::Instruction& instruction : program_.code.instructions) {
    for (std::uint8_t& slot : instruction.slots) slot = number(slot);
  }
  return std::move(program_);
}

}  // namespace stoker::codegen::cpu
