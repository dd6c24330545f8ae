#pragma once

#include <span>
#include <vector>

#include "codegen/cpu/view.h"
#include "scalar/program.h"

namespace stoker::codegen::cpu {

/// A scalar program with the views that it reads.
struct Program {
  scalar::Program code;
  /// The inputs, but for the element that a program which follows another operation starts from.
  std::vector<View> arguments;
};

/// Collects a program's values in any order, and numbers them at the end.
class ProgramWriter {
 public:
  using Value = int;

  /// The fp32 result of the operation that the program follows. It must be the first value.
  Value element();
  Value argument(const View& view);
  Value literal(scalar::Literal literal);
  Value apply(scalar::Opcode opcode, DataType type, std::span<const Value> operands);
  Value convert(Value value, DataType type);

  Program finish(Value result) &&;

 private:
  enum class Kind : std::uint8_t { input, literal, instruction };

  struct Entry {
    Kind kind;
    int index;
    DataType type;
  };

  Value add(Kind kind, std::size_t index, DataType type);
  int number(Value value) const;

  Program program_;
  std::vector<Entry> entries_;
};

}  // namespace stoker::codegen::cpu
