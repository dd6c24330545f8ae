#include "cpu/operations.h"

#include <algorithm>
#include <optional>

namespace stoker::kernels {
namespace {

using scalar::Instruction;
using scalar::Opcode;
using scalar::Program;
using Value = std::uint8_t;

// Null unless the value is such an instruction.
const Instruction* match(const Program& program, Value value, Opcode opcode, DataType type = DataType::fp32) {
  const Instruction* found = program.instruction(value);
  return found != nullptr && found->opcode == opcode && found->type == type ? found : nullptr;
}

std::optional<Operation> as_silu(const Program& program, Value result) {
  const Instruction* product = match(program, result, Opcode::mul);
  if (product == nullptr) return std::nullopt;
  for (const int side : {0, 1}) {
    const Instruction* gate = match(program, product->slots[side], Opcode::sigmoid);
    const Value x = product->slots[1 - side];
    if (gate != nullptr && gate->slots[0] == x) return Operation{result, {x, x, x}, silu_loop()};
  }
  return std::nullopt;
}

std::optional<Operation> as_ramp(const Program& program, Value result) {
  Value x = result;
  const auto take_stage = [&](Opcode opcode, float& constant) {
    const Instruction* stage = match(program, x, opcode);
    if (stage == nullptr) return;
    for (const int side : {0, 1}) {
      const std::optional<float> number = program.number(stage->slots[side]);
      if (!number) continue;
      constant = *number;
      x = stage->slots[1 - side];
      return;
    }
  };
  Ramp ramp;
  take_stage(Opcode::min, ramp.high);
  take_stage(Opcode::max, ramp.low);
  take_stage(Opcode::add, ramp.shift);
  take_stage(Opcode::mul, ramp.scale);
  if (x == result) return std::nullopt;
  return Operation{.result = result, .operands = {x, x, x}, .ramp = ramp};
}

// Between two layers of a quantized model, a float becomes a byte, and that less its zero point a float
// again.
std::optional<Operation> as_trip_through_byte(const Program& program, Value result) {
  const Instruction* last = match(program, result, Opcode::cast);
  if (last == nullptr) return std::nullopt;
  Value wide = last->slots[0];
  std::int32_t zero = 0;
  if (const Instruction* centered = match(program, wide, Opcode::sub, DataType::int32)) {
    const scalar::Literal* literal = program.literal(centered->slots[1]);
    if (literal == nullptr) return std::nullopt;
    zero = static_cast<std::int32_t>(literal->bits);
    wide = centered->slots[0];
  }
  const Instruction* widened = match(program, wide, Opcode::cast, DataType::int32);
  if (widened == nullptr || zero < -255 || zero > 255) return std::nullopt;
  for (const auto& [type, least] : {std::pair(DataType::uint8, 0), std::pair(DataType::int8, -128)}) {
    const Instruction* narrowed = match(program, widened->slots[0], Opcode::cast, type);
    if (narrowed == nullptr || program.type_of(narrowed->slots[0]) != DataType::fp32) continue;
    const Value x = narrowed->slots[0];
    return Operation{.result = result,
                     .operands = {x, x, x},
                     .ramp = {.shift = static_cast<float>(-zero),
                              .low = static_cast<float>(least - zero),
                              .high = static_cast<float>(least + 255 - zero),
                              .truncates = true}};
  }
  return std::nullopt;
}

// A sum of products that runs from left to right.
std::optional<Operation> as_blend(const Program& program, Value result, const FindBlend& find_blend) {
  Operation operation{.result = result};
  const auto take_term = [&](Value value) {
    const Instruction* product = match(program, value, Opcode::mul);
    if (product == nullptr || operation.terms.size() == most_taps) return false;
    const Term term{product->slots[0], product->slots[1]};
    const Blend blend = find_blend(term);
    if (blend == nullptr || (!operation.terms.empty() && blend != operation.blend)) return false;
    operation.blend = blend;
    operation.terms.insert(operation.terms.begin(), term);
    return true;
  };
  Value rest = result;
  for (; const Instruction* sum = match(program, rest, Opcode::add); rest = sum->slots[0]) {
    if (!take_term(sum->slots[1])) return std::nullopt;
  }
  return take_term(rest) ? std::optional(operation) : std::nullopt;
}

Operation choose_operation(const Program& program, Value result, const FindBlend& find_blend) {
  if (const std::optional<Operation> blend = as_blend(program, result, find_blend)) return *blend;
  if (const std::optional<Operation> silu = as_silu(program, result)) return *silu;
  if (const std::optional<Operation> ramp = as_ramp(program, result)) return *ramp;
  if (const std::optional<Operation> trip = as_trip_through_byte(program, result)) return *trip;
  const Instruction& instruction = *program.instruction(result);
  const auto operands = instruction.operands();
  Operation operation{
      .result = result,
      .loop = find_loop(instruction.opcode, program.type_of(operands.back()), instruction.type)};
  operation.operands.fill(operands.front());
  std::ranges::copy(operands, operation.operands.begin());
  return operation;
}

}  // namespace

std::vector<Operation> choose_operations(const Program& program, const FindBlend& find_blend) {
  std::vector<Operation> operations;
  std::vector<bool> is_live(program.size());
  is_live.back() = true;
  for (int value = program.size() - 1; value >= program.first_instruction(); --value) {
    if (!is_live[value]) continue;
    operations.push_back(choose_operation(program, value, find_blend));
    for (const Value operand : operations.back().reads()) is_live[operand] = true;
  }
  std::ranges::reverse(operations);
  return operations;
}

}  // namespace stoker::kernels
