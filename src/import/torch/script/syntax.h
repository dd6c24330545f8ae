#pragma once

// The part of Python that TorchScript prints: every operator is a call, and only a function's end returns.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/torch/value.h"

namespace stoker::torch::script {

/// A value, or a type such as `List[int]`.
struct Expression {
  enum class Kind : std::uint8_t {
    literal,
    variable,   ///< In `slot`.
    global,     ///< A dotted `name` that starts with no variable: "torch.add", "CONSTANTS.c0".
    attribute,  ///< (object), and a `name`.
    call,       ///< (callee, arguments...), of which the last have `keywords`.
    subscript,  ///< (container, keys...).
    slice,      ///< (container, start, end).
    tuple,
    list,
    dict,  ///< (key, value, ...).
  };

  Kind kind = Kind::literal;
  std::vector<Expression> operands;
  std::string name;
  std::vector<std::string> keywords;
  Value literal;
  int slot = 0;
  /// In the source.
  std::size_t offset = 0;
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
  enum class Kind : std::uint8_t {
    assignment,  ///< Of `value` to `target`, if there is one.
    if_else,
    for_range,  ///< `target` counts up to `value`.
    while_loop,
    with,
  };

  Kind kind;
  /// In the source.
  std::size_t offset;
  std::optional<Expression> target;
  Expression value;
  Block body, otherwise;
  /// The variables that are first assigned within it.
  int first_slot = 0, end_slot = 0;
};

struct Parameter {
  std::string name;
  Expression type;
  std::optional<Expression> default_value;
};

struct Source;

struct Function {
  const Source* source;
  std::string name;
  /// They take the first slots.
  std::vector<Parameter> parameters;
  /// It leaves the result in `result_slot`.
  Block body;
  int result_slot = 0;
  int slot_count = 0;
};

struct Class {
  const Function* find_method(std::string_view name) const;

  /// "Module", "NamedTuple", "Enum" and so on, or empty.
  std::string base;
  std::vector<Function> methods;
  /// What its body assigns, such as an enumeration's members.
  std::map<std::string, Expression, std::less<>> constants;
};

/// One file of an archive's code. It is never moved, since its functions point to it.
struct Source {
  /// Parses it.
  Source(std::string path, Bytes text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// `code/__torch__.py:12`.
  std::string location(std::size_t offset) const;

  std::string path;
  Bytes text;
  std::map<std::string, Class, std::less<>> classes;
  std::map<std::string, Function, std::less<>> functions;
};

}  // namespace stoker::torch::script
