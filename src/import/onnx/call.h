#pragma once

#include <initializer_list>
#include <optional>
#include <string_view>

#include "import/onnx/scope.h"

namespace stoker::onnx {

using ir::Axes;
using ir::Edge;
using ir::Edges;
using ir::Opcode;
using ir::Reduction;
using ops::expect;
using ops::Integers;

/// One node, as its operator sees it. Whatever is required and missing, or of the wrong kind, is an error.
class Call {
 public:
  Call(Scope& scope, const proto::Node& node, std::int64_t opset, Values inputs)
      : scope_(scope), node_(node), opset_(opset), inputs_(std::move(inputs)) {}

  Scope& scope() const { return scope_; }
  ir::Graph& graph() const { return scope_.graph(); }
  /// The model's version of the operator's domain.
  std::int64_t opset() const { return opset_; }
  const proto::Node& node() const { return node_; }
  int output_count() const { return static_cast<int>(node_.outputs.size()); }
  bool wants(int output) const { return output < output_count() && !node_.outputs[output].empty(); }
  /// Where ONNX's own tests contradict both PyTorch and ONNX Runtime, a file that one of those wrote means
  /// what they compute.
  bool follows_onnxruntime() const;

  // ---- Inputs

  const Values& values() const { return inputs_; }
  /// Nothing, if it is left out.
  Value value(int index) const { return index < std::ssize(inputs_) ? inputs_[index] : Value(); }
  Edge input(int index) const;
  /// Null, if it is left out.
  Edge optional_input(int index) const;
  /// The same, for an input of one element, as a scalar.
  Edge optional_scalar(int index) const;
  Edge scalar(int index) const { return reshape(input(index), {}); }
  Edges inputs() const;
  const ops::Sequence& sequence(int index) const;

  /// The elements of an input that decides the graph's structure. Throws `NeedsValues` where that would help.
  Integers known_integers(int index) const;
  std::int64_t known_integer(int index) const;
  [[noreturn]] void fail_unknown(Edge x, std::string_view what) const;
  /// Settles a condition on sizes that decides the structure as it is at their optimum, and makes the run
  /// check it.
  bool assume(const Dim& condition) const;

  // Later opsets take some attributes as inputs. These give whichever is there.
  std::optional<Integers> input_or_attribute(int index, std::string_view name) const;
  /// For sizes, which need not be known before the run.
  std::optional<Dims> sizes(int index, std::string_view name) const;
  Dims required_sizes(int index, std::string_view name) const;

  // ---- Attributes

  bool has(std::string_view name) const { return scope_.attribute(node_, name) != nullptr; }
  std::int64_t integer(std::string_view name, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  /// Counted from the start of a tensor of this rank.
  int axis(int rank, std::optional<std::int64_t> otherwise = {}) const {
    return ir::normalize_axis(integer("axis", otherwise), rank);
  }
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  std::string_view text(std::string_view name, std::optional<std::string_view> otherwise = {}) const;
  DataType type(std::string_view name, std::optional<DataType> otherwise = {}) const;
  Integers integers(std::string_view name, const Integers& otherwise = {}) const;
  /// A list of exactly `count`, or that many of `otherwise`.
  Integers integers(std::string_view name, std::size_t count, std::int64_t otherwise) const;
  std::vector<double> reals(std::string_view name) const;
  proto::Names texts(std::string_view name) const;
  Edge tensor(std::string_view name) const;
  const proto::Graph& subgraph(std::string_view name) const;

  /// What a text attribute stands for. The first option is the default.
  template <class Meaning>
  Meaning choice(std::string_view name,
                 std::initializer_list<std::pair<std::string_view, Meaning>> options) const {
    proto::Names spellings;
    for (const auto& option : options) spellings.push_back(option.first);
    return options.begin()[find_spelling(name, spellings)].second;
  }

 private:
  const proto::Attribute& attribute(std::string_view name) const;
  std::size_t find_spelling(std::string_view name, const proto::Names& spellings) const;

  Scope& scope_;
  const proto::Node& node_;
  std::int64_t opset_;
  Values inputs_;
};

}  // namespace stoker::onnx
