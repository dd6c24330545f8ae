#pragma once

// The parts of onnx.proto that inference needs. Every string is a view of the model's bytes.

#include <stoker/types.h>

#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "base/bytes.h"

namespace stoker::onnx {
class ExternalData;
}

namespace stoker::onnx::proto {

using Names = std::vector<std::string_view>;

struct Tensor {
  std::string_view name;
  /// A `TensorProto.DataType`.
  int type = 0;
  Shape shape;
  /// The elements as they lie in memory, where the file has them so.
  std::optional<Bytes> raw;
  /// Otherwise one number for each element, or for each byte of packed ones.
  std::vector<std::int64_t> integers;
  /// For a sparse tensor, which has no elements of its own.
  std::shared_ptr<const Tensor> sparse_values, sparse_indices;
};

struct Dimension {
  std::int64_t size = dynamic;
  std::string_view name;
};

struct ValueInfo {
  std::string_view name;
  /// A `TensorProto.DataType`, or 0.
  int type = 0;
  std::optional<std::vector<Dimension>> shape;
  bool is_sequence = false;
  bool is_optional = false;
  /// A map, a sparse tensor, or a sequence of something other than tensors.
  bool is_exotic = false;
};

struct Graph;

struct Attribute {
  std::string_view name;
  /// In a function's body: the name of the call's attribute that gives the value.
  std::string_view reference;
  // A single value is a list of one.
  std::vector<std::int64_t> integers;
  std::vector<double> reals;
  Names texts;
  std::shared_ptr<const Tensor> tensor;
  std::shared_ptr<const Graph> graph;
};

struct Node {
  std::string_view name, op_type, domain, overload;
  /// "" stands for one that is left out.
  Names inputs, outputs;
  std::vector<Attribute> attributes;
  /// The inputs, and whatever the node's graphs take from around them.
  Names uses;

  /// What errors call it.
  std::string_view label() const { return name.empty() && !outputs.empty() ? outputs.front() : name; }
};

struct Graph {
  std::vector<Node> nodes;
  std::vector<Tensor> initializers;
  std::vector<ValueInfo> inputs, outputs, value_infos;
};

/// Operator set versions by domain. The default domain is "".
using Opsets = std::map<std::string_view, std::int64_t>;

struct Function {
  Graph body;
  Opsets opsets;
  std::vector<Attribute> defaults;
};

struct Model {
  std::string_view producer;
  Graph graph;
  Opsets opsets;
  /// By domain, name and overload.
  std::map<std::tuple<std::string_view, std::string_view, std::string_view>, Function> functions;
  std::map<std::string_view, std::string_view> metadata;

  /// The model's own function that a node calls, or null.
  const Function* function_of(const Node& node) const;
};

/// How deeply graphs, and calls of functions, may nest.
inline constexpr int deepest_nesting = 64;

bool starts_as_model(std::span<const std::byte> bytes);
Model parse_model(const Bytes& bytes, ExternalData& external);

Names names_of(const std::vector<ValueInfo>& values);

}  // namespace stoker::onnx::proto
