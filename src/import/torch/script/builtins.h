#pragma once

// TorchScript's operators on lists, dicts and strings, and those that are part of the language.

#include <span>
#include <string>
#include <string_view>

#include "import/torch/script/machine.h"

namespace stoker::torch::script {

/// A builtin's arguments by position. One that is left out is None, and one of the wrong kind is an error.
class Operands {
 public:
  Operands(Machine& machine, const Values& values) : machine(machine), values_(values) {}

  std::size_t size() const { return values_.size(); }
  const Value& operator[](std::size_t index) const;
  bool has(std::size_t index) const { return !(*this)[index].is<None>(); }

  // These settle what only the run knows.

  Value known(std::size_t index) const { return machine.settle((*this)[index], index); }
  std::int64_t integer(std::size_t index, std::optional<std::int64_t> otherwise = {}) const;
  std::string text(std::size_t index, std::optional<std::string_view> otherwise = {}) const;
  /// The list itself.
  Values& list(std::size_t index = 0) const;
  /// A copy of those of a list or a tuple.
  Values items(std::size_t index = 0) const;

  Machine& machine;

 private:
  const Values& values_;
};

struct Builtin {
  enum class Effect : std::uint8_t { none, changes_first };

  std::string_view name;
  Value (*function)(const Operands&);
  Effect effect = Effect::none;
};

/// For any operands, and then by the first one's kind.
std::span<const Builtin> language_builtins();
std::span<const Builtin> list_builtins();
std::span<const Builtin> dict_builtins();
std::span<const Builtin> string_builtins();

/// Whether a name such as "aten::append" is a builtin or an operator.
bool is_defined(std::string_view name);
/// Calls either.
Value call_named(Machine& machine, std::string_view name, Arguments arguments);

// ---- What the tables share

/// Python's `==`, as a bool that perhaps only the run knows.
Value are_equal(Machine& machine, const Value& a, const Value& b);
Value equal_operands(const Operands& in);
Value unequal_operands(const Operands& in);

/// A position that may count from the end. One that is out of range raises.
std::size_t checked_position(std::int64_t position, std::size_t size, std::string_view kind);
/// The positions that operands 1 to 3 choose as a slice's start, end and step.
std::vector<std::size_t> sliced_positions(const Operands& in, std::size_t size);

}  // namespace stoker::torch::script
