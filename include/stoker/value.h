#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <stoker/tensor.h>

namespace stoker {

class Value;
using Values = std::vector<Value>;
/// Keyword arguments, or an object's attributes.
using NamedValues = std::vector<std::pair<std::string, Value>>;

/// An argument or a result of a `Module`. It never changes, so copies are cheap. They share a tensor's
/// memory.
class STOKER_API Value {
 public:
  enum class Kind : std::uint8_t { none, boolean, integer, real, string, tensor, tuple, list, dict, object };
  /// A dict's keys and values, in order.
  using Entries = std::vector<std::pair<Value, Value>>;

  /// Nesting any deeper is an error.
  static constexpr int max_depth = 100;

  /// None.
  Value() = default;
  template <std::same_as<bool> Bool>
  Value(Bool value) : content_(value) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Value(Integer value) : content_(static_cast<std::int64_t>(value)) {}
  template <std::floating_point Real>
  Value(Real value) : content_(static_cast<double>(value)) {}
  Value(std::string text) : content_(std::make_shared<const std::string>(std::move(text))) {}
  Value(std::string_view text) : Value(std::string(text)) {}
  Value(const char* text) : Value(std::string(text)) {}
  Value(Tensor tensor) : content_(std::make_shared<const Tensor>(std::move(tensor))) {}

  static Value tuple(Values items);
  static Value list(Values items);
  /// Keys are bools, numbers or strings. One that comes twice is an error.
  static Value dict(Entries entries);
  /// An instance of a TorchScript class, such as "__torch__.Box".
  static Value object(std::string class_name, NamedValues attributes);

  Kind kind() const;
  bool is_none() const { return kind() == Kind::none; }
  bool is_tensor() const { return kind() == Kind::tensor; }

  // A value of another kind is an error, except that `as_double` takes an integer too.

  bool as_bool() const;
  std::int64_t as_int() const;
  double as_double() const;
  const std::string& as_string() const;
  const Tensor& as_tensor() const;
  /// Of a tuple or a list.
  const Values& items() const;
  /// Of a dict.
  const Entries& entries() const;
  /// Of an object.
  const std::string& class_name() const;
  const NamedValues& attributes() const;

  /// How many items, entries or attributes it has.
  std::size_t size() const;
  /// An item by position, an entry by key, or an attribute by name. One that is missing is an error.
  const Value& operator[](const Value& key) const;

  /// Values of different kinds differ. Tensors compare by type, shape and elements, on whatever device, and
  /// dicts in any order.
  bool operator==(const Value& other) const;

 private:
  struct Parts;
  explicit Value(Parts parts);
  const Parts& parts(Kind kind) const;

  std::variant<std::monostate, bool, std::int64_t, double, std::shared_ptr<const std::string>,
               std::shared_ptr<const Tensor>, std::shared_ptr<const Parts>>
      content_;
};

template <class... Items>
Value tuple(Items&&... items) {
  return Value::tuple({Value(std::forward<Items>(items))...});
}

template <class... Items>
Value list(Items&&... items) {
  return Value::list({Value(std::forward<Items>(items))...});
}

inline Value dict(Value::Entries entries) { return Value::dict(std::move(entries)); }

/// "None", "bool", "int", "double", "string", "tensor", "tuple", "list", "dict" or "object".
STOKER_API std::string_view to_string(Value::Kind kind);
/// As Python would write it: `(3, 0.5, 'text', tensor(fp32[2], [1, 2]))`. A long tensor is cut short.
STOKER_API std::string to_string(const Value& value);
STOKER_API std::ostream& operator<<(std::ostream& out, const Value& value);

}  // namespace stoker
