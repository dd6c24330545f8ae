#include "scalar/program.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/data_type.h"

namespace stoker::scalar {
namespace {

bool is_well_typed(const Program& program, const Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  auto operands = instruction.operands();
  const DataType type = program.type_of(operands.back());
  if (opcode == Opcode::cast) return true;
  if (opcode == Opcode::bitcast) return size_of(type) == size_of(instruction.type);
  if (opcode == Opcode::select) {
    if (program.type_of(operands.front()) != DataType::boolean) return false;
    operands = operands.subspan(1);
  }
  return !is_half(type) && accepts(opcode, type) && program.type_of(operands.front()) == type &&
         instruction.type == (is_comparison(opcode) ? DataType::boolean : type);
}

}  // namespace

DataType Program::type_of(int value) const {
  if (const Instruction* found = instruction(value)) return found->type;
  if (const Literal* found = literal(value)) return found->type;
  return inputs[value];
}

const Literal* Program::literal(int value) const {
  return value >= first_literal() && value < first_instruction() ? &literals[value - first_literal()]
                                                                 : nullptr;
}

const Instruction* Program::instruction(int value) const {
  return value >= first_instruction() ? &instructions[value - first_instruction()] : nullptr;
}

std::optional<float> Program::number(int value) const {
  const Literal* found = literal(value);
  if (found == nullptr || found->type != DataType::fp32) return std::nullopt;
  const auto stored = std::bit_cast<float>(static_cast<std::uint32_t>(found->bits));
  return std::isnan(stored) ? std::nullopt : std::optional(stored);
}

bool Program::is_valid() const {
  if (size() == 0 || size() > max_values) return false;
  for (int value = 0; value < size(); ++value) {
    if (type_of(value) > DataType::fp64) return false;
    const Instruction* made_by = instruction(value);
    if (made_by == nullptr) continue;
    if (static_cast<int>(made_by->opcode) >= opcode_count || std::ranges::max(made_by->operands()) >= value ||
        !is_well_typed(*this, *made_by)) {
      return false;
    }
  }
  return true;
}

}  // namespace stoker::scalar
