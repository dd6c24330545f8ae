#pragma once

#include <map>
#include <span>
#include <vector>

#include "codegen/cpu/view.h"
#include "scalar/program.h"

namespace stoker::codegen::cpu {

/// Moves each element of a view by its index along a further axis.
struct Lookup {
  View indices;
  Dim count, stride;
};

/// A scalar program with the views that it reads.
struct Program {
  scalar::Program code;
  /// The inputs, but for the element that a program which follows another operation starts from.
  std::vector<View> arguments;
  /// By the argument that each moves.
  std::map<std::size_t, Lookup> lookups;

  /// The argument that reads the view as it is, or the number of arguments.
  std::size_t find(const View& view) const;
};

/// Collects a program's values in any order, and numbers them at the end.
class ProgramWriter {
 public:
  using Value = int;

  /// The fp32 result of the operation that the program follows. It must be the first value.
  Value element();
  Value argument(const View& view);
  Value argument(const View& view, const Lookup& lookup);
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
  Value add_argument(const View& view);
  int number(Value value) const;

  Program program_;
  std::vector<Entry> entries_;
};

}  // namespace stoker::codegen::cpu
