#pragma once

// What PyTorch code computes on while it is imported. Values belong to one `Tracer`, and must not outlive it.

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "import/torch/tensor.h"

namespace stoker::torch {

struct Value;
using Values = std::vector<Value>;

struct None {};

/// A Python bool, int or float that only the run knows: a bool, int64 or fp64 of rank 0. It may be of an
/// outer graph, so read it with `Tracer::edge_of`. An int that follows from sizes is a `Dim` instead.
struct Scalar {
  Edge edge;
};

/// Every device that a model names stands for the one that it is built for.
struct AnyDevice {};

/// A real tensor whose last axis holds the two parts, so that its views and writes are those of any tensor.
struct ComplexTensor {
  Tensor pairs;
  /// Whether `resolve_conj` would copy it. The pairs are what a reader sees either way.
  bool is_conjugate = false;

  bool operator==(const ComplexTensor&) const = default;
};

struct Tuple {
  Values items;
};

/// Copies of a list or a dict share their items, as in Python.
struct List {
  List();
  explicit List(Values values);
  std::shared_ptr<Values> items;
};

struct Dict {
  using Items = std::vector<std::pair<Value, Value>>;
  Dict();
  explicit Dict(Items pairs);
  /// In the order of insertion.
  std::shared_ptr<Items> items;
};

/// Whatever else an evaluator needs: modules, instances, functions. Operators never look inside.
class Object {
 public:
  virtual ~Object() = default;
  /// For messages.
  virtual std::string type_name() const = 0;
};

using ObjectPtr = std::shared_ptr<Object>;

/// A dtype, layout or memory format is an int, as it is in TorchScript. types.h has the dtypes' numbers.
struct Value {
  using Variant = std::variant<None, bool, Dim, double, Scalar, std::string, AnyDevice, Tensor, ComplexTensor,
                               Tuple, List, Dict, ObjectPtr>;
  Variant variant;

  Value() = default;
  Value(int number) : variant(Dim(number)) {}
  Value(std::int64_t number) : variant(Dim(number)) {}
  /// A tensor with a storage of its own.
  Value(Edge edge) : variant(Tensor(edge)) {}
  template <class Kind>
    requires(!std::is_same_v<Kind, Value> && std::is_constructible_v<Variant, Kind>)
  Value(Kind value) : variant(std::move(value)) {}

  template <class... Kinds>
  bool is() const {
    return (std::holds_alternative<Kinds>(variant) || ...);
  }
  /// Null for a value of another kind.
  template <class Kind>
  const Kind* as() const {
    return std::get_if<Kind>(&variant);
  }
  bool is_number() const { return is<bool, Dim, double, Scalar>(); }
  /// Whether it is a complex or a nested tensor.
  bool is_special_tensor() const {
    return is<ComplexTensor>() || (is<ObjectPtr>() && type_name() == "NestedTensor");
  }
  /// Fails as unsupported if it is.
  void refuse_special_tensor() const;
  /// Null for anything but a tensor or a complex one.
  const Tensor* tensor_or_pairs() const {
    return is<ComplexTensor>() ? &as<ComplexTensor>()->pairs : as<Tensor>();
  }
  /// Those of a tuple or a list, else null.
  const Values* items() const;
  /// As TorchScript has it: "Tensor", "int", "List" and so on.
  std::string type_name() const;
};

/// Null for a value of another kind.
template <class Kind>
Kind* object_as(const Value& value) {
  const auto* object = value.as<ObjectPtr>();
  return object != nullptr ? dynamic_cast<Kind*>(object->get()) : nullptr;
}

/// The type that holds a number: bool, int64 or fp64.
DataType type_of_number(const Value& number);

/// What a call of a model gives.
struct Outcome {
  Value result;
  /// The attributes that it has changed, by path, with their new values.
  std::vector<std::pair<std::string, Value>> changes;
};

}  // namespace stoker::torch
