#pragma once

#include <span>
#include <string>
#include <variant>

#include "import/onnx/call.h"

namespace stoker::onnx {

/// The newest version of the default domain whose operators are known.
inline constexpr int newest_opset = 27;

inline constexpr std::string_view microsoft_domain = "com.microsoft";

struct Operator {
  std::string_view name;
  /// The oldest opset whose definition the function follows.
  int since;
  std::variant<Edge (*)(Call&), Edges (*)(Call&), Values (*)(Call&)> function;
  /// What a user should know, for the manual.
  std::string_view note;

  Values apply(Call& call) const;
};

/// For a bias that a node may leave out.
inline Edge plus(Edge x, Edge optional) { return optional ? x + optional : x; }

using Table = std::span<const Operator>;

struct Family {
  std::string_view title;
  std::string_view domain;
  Table operators;
};

std::span<const Family> families();

// Each is defined by its file in operators/.
Table attention_operators();
Table control_operators();
Table convolution_operators();
Table elementwise_operators();
Table indexing_operators();
Table linear_operators();
Table microsoft_operators();
Table microsoft_quantized_operators();
Table movement_operators();
Table normalization_operators();
Table quantization_operators();
Table random_operators();
Table recurrent_operators();
Table reduction_operators();
Table resize_operators();
Table sequence_operators();
Table signal_operators();
Table source_operators();
Table vision_operators();

/// An operator that is not supported is an error.
const Operator& find_operator(const proto::Node& node, const proto::Opsets& opsets);

struct OperatorName {
  std::string_view domain, name;
  std::int64_t opset = newest_opset;
};

/// Applies another operator, which takes and gives tensors, with the attributes of `in`. Null is a tensor
/// that is left out.
Edges apply_as(const Call& in, const OperatorName& other, const Edges& inputs);

/// Fails with a list of every unsupported node among these, their subgraphs and the functions that they call.
void check_support(const proto::Model& model, const std::vector<const proto::Node*>& nodes);

}  // namespace stoker::onnx
