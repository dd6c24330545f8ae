#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "import/torch/tracer.h"

namespace stoker::torch {

using ir::Opcode;
using ir::Reduction;

/// One call, as its operator sees it. Arguments go by their parameters' names. One that is left out, or that
/// this overload lacks, is None. Whatever is required and missing, or of the wrong kind, is an error.
class Call {
 public:
  using Name = std::string_view;
  using Bound = std::vector<std::pair<Name, const Value*>>;

  Call(Tracer& tracer, Name name, Bound arguments)
      : tracer_(tracer), name_(name), arguments_(std::move(arguments)) {}

  /// The operator's.
  Name name() const { return name_; }
  const Bound& arguments() const { return arguments_; }
  Tracer& tracer() const { return tracer_; }
  Graph& graph() const { return tracer_.graph(); }

  /// The same call, with another value for one argument. That must outlive it.
  Call with(Name name, const Value& other) const;

  const Value& value(Name name) const;
  bool has(Name name) const { return !value(name).is<None>(); }
  const Values& items(Name name) const;

  // ---- Tensors. A number may stand for an edge.

  const Tensor& tensor(Name name = "self") const;
  Edge edge(Name name) const;
  Edge self() const { return edge("self"); }
  /// Null for None.
  Edge optional(Name name) const { return has(name) ? edge(name) : Edge(); }
  Edges edges(Name name) const;
  /// Cast, or for a number made, in this type.
  Edge as(Name name, DataType type) const { return as_type(value(name), type); }
  Edge as_type(const Value& given, DataType type) const;
  /// `torch.result_type` of those that are not None.
  DataType result_type(std::initializer_list<Name> names) const;

  // ---- Sizes, which need not be known before the run

  Dim dim(Name name, const std::optional<Dim>& otherwise = {}) const;
  /// From a list, or from one int.
  Dims dims(Name name) const;
  /// The same, for a shape: none may be negative.
  Dims extents(Name name) const;

  // ---- What decides the graph's structure

  std::int64_t integer(Name name, std::optional<std::int64_t> otherwise = {}) const;
  bool flag(Name name, bool otherwise = false) const { return integer(name, otherwise) != 0; }
  double real(Name name, std::optional<double> otherwise = {}) const;
  std::string_view text(Name name, std::string_view otherwise = {}) const;
  /// From a list, from one int, or empty from None.
  Integers integers(Name name) const;
  /// One for each of `count` axes. A single one stands for all.
  Integers integers(Name name, int count, std::int64_t otherwise) const;
  /// An axis of "self", counted from the start. A scalar counts as a vector.
  int axis(Name name = "dim", std::optional<std::int64_t> otherwise = {}) const;
  Axes axes(Name name = "dim") const;
  /// The argument "dtype".
  DataType type(DataType otherwise) const;

 private:
  const Value& required(Name name) const;

  Tracer& tracer_;
  Name name_;
  Bound arguments_;
};

/// `torch.result_type` of tensors and numbers. None is passed over.
DataType result_type(std::span<const Value> values);
/// The type of a result that must be a float.
inline DataType float_type(DataType type) { return is_float(type) ? type : DataType::fp32; }

/// Fails as unsupported unless `condition` holds.
inline void support_only(bool condition, std::string_view what) {
  if (!condition) fail(ErrorCode::unsupported, "{} is not supported", what);
}

}  // namespace stoker::torch
