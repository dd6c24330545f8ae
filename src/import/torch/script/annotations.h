#pragma once

// Types, as the source writes them.

#include <span>

#include "import/torch/script/syntax.h"

namespace stoker::torch::script {

class Annotation {
 public:
  enum class Kind : std::uint8_t {
    any,
    none,
    boolean,
    integer,
    real,
    number,
    string,
    device,
    tensor,
    tuple,
    list,
    dict,
    optional,
    either,
    named,  ///< A class, an interface, an enumeration or a named tuple.
  };

  Annotation(const Expression& type);

  Kind kind() const { return kind_; }
  /// "List" for `List[int]`.
  const std::string& name() const;
  /// What its brackets hold.
  std::span<const Expression> arguments() const;
  /// Any, where it has no such argument.
  Annotation argument(std::size_t index) const;
  std::string text() const;

 private:
  const Expression* type_;
  Kind kind_ = Kind::any;
};

/// Python's `isinstance`. A tuple of types stands for any of them.
bool is_instance(const Value& value, const Annotation& type);

}  // namespace stoker::torch::script
