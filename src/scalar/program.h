#pragma once

#include <stoker/types.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "scalar/opcode.h"

namespace stoker::scalar {

struct Literal {
  DataType type;
  /// The element's bytes, from the lowest.
  std::uint64_t bits;
  bool operator==(const Literal&) const = default;
};

struct Instruction {
  Opcode opcode;
  DataType type;
  /// Earlier values. Those beyond the opcode's arity mean nothing.
  std::array<std::uint8_t, 3> slots;

  std::span<const std::uint8_t> operands() const { return std::span(slots).first(arity(opcode)); }
  bool operator==(const Instruction&) const = default;
};

/// A function of scalars. Its values are the inputs, then the literals, then the instructions, and it gives
/// the last of them. Only casts take or give fp16 and bf16.
struct Program {
  static constexpr int max_values = 128;

  std::vector<DataType> inputs;
  std::vector<Literal> literals;
  std::vector<Instruction> instructions;

  int first_literal() const { return static_cast<int>(inputs.size()); }
  int first_instruction() const { return first_literal() + static_cast<int>(literals.size()); }
  int size() const { return first_instruction() + static_cast<int>(instructions.size()); }
  DataType type_of(int value) const;
  /// Null for a value of another kind.
  const Literal* literal(int value) const;
  const Instruction* instruction(int value) const;
  /// Nothing unless the value is a literal of fp32 other than NaN.
  std::optional<float> number(int value) const;

  /// Whether every type and opcode is known, and every instruction's operands come before it and suit it.
  bool is_valid() const;
};

}  // namespace stoker::scalar
