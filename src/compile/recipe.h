#pragma once

#include <stoker/value.h>

#include <string>
#include <variant>
#include <vector>

namespace stoker::compile {

/// How a `Value` is made from an engine's outputs.
struct Recipe {
  /// One output: as it is, or a scalar as a bool, an int or a double.
  struct Output {
    std::size_t index;
    Value::Kind kind = Value::Kind::tensor;
  };
  /// A list of those, from this output and the next: the data and the shapes of an `ops::Sequence`.
  struct Sequence {
    std::size_t index;
    Value::Kind kind = Value::Kind::tensor;
  };
  /// A tuple, a list, a dict or an object.
  struct Whole {
    Value::Kind kind;
    std::vector<Recipe> parts;
    /// For each part, a dict's key or an attribute's name.
    Values keys;
    std::string class_name;
  };

  /// A `Value` is known without a run.
  std::variant<Value, Output, Sequence, Whole> source;
};

Value make_value(const Recipe& recipe, const NamedTensors& outputs);

/// What Python's `item()` gives for an element of this type.
Value::Kind kind_of_number(DataType type);
/// The first element of a tensor, on any device, as a bool, an int or a double.
Value number_in(const Tensor& tensor, Value::Kind kind);

}  // namespace stoker::compile
