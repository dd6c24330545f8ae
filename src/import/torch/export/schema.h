#pragma once

// The JSON of a .pt2 file, as plain structs.

#include <map>
#include <memory>

#include "import/torch/archive.h"
#include "import/torch/stored_tensor.h"
#include "import/torch/value.h"

namespace stoker::torch::schema {

struct Graph;

struct Argument {
  enum class Kind : std::uint8_t { constant, tensor, integer, real, boolean, list, graph };

  Kind kind = Kind::constant;
  Value constant;
  /// Of a tensor, or of a number that the run works out.
  std::string name;
  std::vector<Argument> items;
  std::shared_ptr<Graph> graph;
};

struct Node {
  /// As `call_operator` takes it, or "higher_order::cond" and the like.
  std::string target;
  std::string name;
  /// The file and line of Python that it came from, or empty.
  std::string source;
  std::vector<Argument> positional, outputs;
  std::vector<std::pair<std::string, Argument>> keywords;
  /// That of the first output, if it is a tensor.
  std::optional<DataType> type;
};

struct Graph {
  std::vector<Argument> inputs, outputs;
  std::vector<Node> nodes;
};

/// How a nested value is made from a flat list.
struct Tree {
  enum class Kind : std::uint8_t { leaf, tuple, list, dict };

  Kind kind = Kind::leaf;
  /// A dict's keys, or a named tuple's fields.
  Values keys;
  std::vector<Tree> children;
};

struct Size {
  /// In SymPy's notation. Empty for a fixed size.
  std::string formula;
  std::int64_t example;
};

/// An input of the main graph.
struct Input {
  Argument argument;
  /// The name of a parameter, a buffer or a constant. Empty for what the caller gives.
  std::string stored_name;
  StoredTensor stored;
  /// Of a tensor that the caller gives. A dynamic int has one size, which is its value.
  DataType type = DataType::int64;
  std::vector<Size> sizes;
};

struct Program {
  Graph graph;
  std::vector<Input> inputs;
  /// For each of the graph's outputs: nothing if it is a result, else the input that it is written to.
  std::vector<std::optional<std::string>> destinations;
  /// A tuple of the positional arguments and a dict of the keywords.
  Tree arguments;
  Tree result;
  std::vector<std::string> parameter_names;
  std::map<std::string, shape::Bounds> ranges;
  /// Python expressions that the arguments must satisfy.
  std::vector<std::string> guards;
};

Program read_program(const Archive& archive);

}  // namespace stoker::torch::schema
