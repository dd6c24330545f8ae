#pragma once

#include <span>
#include <variant>

#include "import/torch/call.h"

namespace stoker::torch {

struct Operator {
  /// Separated by spaces. One without a namespace is in "aten".
  std::string_view names;
  /// The overloads, separated by " | ", of which a call takes the first that it fits. Each lists its
  /// parameters, and those after "*" go by keyword only. One with a kind must be given: "other:Tensor"
  /// as a value with that `type_name`, "a:number" as a bool, int or float, "a:complex" as a complex value or
  /// a list with one, "a:complex_type" as a complex dtype, and "self:any" as anything.
  std::string_view signatures;
  /// Several edges are a tuple.
  std::variant<Edge (*)(Call&), Edges (*)(Call&), Value (*)(Call&)> function;
  /// What a user should know, for the manual.
  std::string_view note;
};

using Table = std::span<const Operator>;

struct Family {
  std::string_view title;
  Table operators;
  /// Whether a result's axes lie in memory as its first operand's do.
  bool keeps_layout = false;
};

/// A name may occur in several entries, which are tried in this order.
std::span<const Family> families();
/// An entry's names, with their namespaces.
std::vector<std::string> names_of(const Operator& entry);

// Each is defined by its file in operators/.
Table activation_operators();
Table attention_operators();
Table complex_operators();
Table complex_view_operators();
Table convolution_operators();
Table creation_operators();
Table elementwise_operators();
Table indexing_operators();
Table linear_operators();
Table loss_operators();
Table movement_operators();
Table normalization_operators();
Table number_operators();
Table packed_operators();
Table property_operators();
Table recurrent_operators();
Table reduction_operators();
Table selection_operators();
Table signal_operators();
Table view_operators();
Table vision_operators();

}  // namespace stoker::torch
