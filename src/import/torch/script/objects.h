#pragma once

// What TorchScript computes on, beyond the values that operators take.

#include "import/torch/tracer.h"

namespace stoker::torch::script {

/// A module, an instance of a class, or a member of an enumeration.
struct Instance final : Object {
  explicit Instance(std::string class_name, Dict attributes = {})
      : class_name(std::move(class_name)), attributes(std::move(attributes)) {}
  std::string type_name() const override { return class_name; }

  /// Null if it has none.
  Value* find(std::string_view name) const;
  void set(const std::string& name, Value value) const;

  std::string class_name;
  /// Its keys are strings.
  Dict attributes;
};

/// Stands alone in a list whose length only the run knows, for all its items.
struct PackedItems final : Object {
  PackedItems(const ops::Sequence& items, bool are_numbers)
      : data(items.data()), shapes(items.shapes()), outline(items.outline()), are_numbers(are_numbers) {}
  std::string type_name() const override { return "the items of a list whose length depends on data"; }

  ops::Sequence read(Tracer& tracer) const { return {tracer.local(data), tracer.local(shapes), outline}; }

  Edge data, shapes;
  ops::Sequence::Outline outline;
  bool are_numbers;
};

/// What a variable holds on a path that never reads it.
struct Uninitialized final : Object {
  std::string type_name() const override { return "an uninitialized value"; }
};

/// A string with numbers in it that only the run knows. Most are for errors that never happen.
struct PendingText final : Object {
  explicit PendingText(Values pieces) : pieces(std::move(pieces)) {}
  std::string type_name() const override { return "str"; }

  /// Strings and numbers.
  Values pieces;
};

template <class Kind, class... Args>
Value make_object(Args&&... args) {
  return ObjectPtr(std::make_shared<Kind>(std::forward<Args>(args)...));
}

/// Null for anything but a list whose length only the run knows.
const PackedItems* packed_items(const Value& list);

/// What a variable holds before it is assigned. No expression gives it.
inline Value unassigned() { return ObjectPtr(); }
inline bool is_unassigned(const Value& value) { return value.is<ObjectPtr>() && !*value.as<ObjectPtr>(); }

// ---- Complex tensors, tuples, lists, dicts and instances alike. The one part of the first is its pairs, and
// the parts of the last two are keys and values in turn.

bool has_parts(const Value& value);
Values parts_of(const Value& whole);
/// A new one of the same kind.
Value with_parts(const Value& whole, Values parts);
/// Not for a tuple or a complex tensor.
void set_parts(const Value& whole, Values parts);

/// What changes when a value is changed in place: a tensor's storage, or the parts of a list, dict or
/// instance.
using Identity = std::shared_ptr<const void>;
Identity identity_of(const Value& value);

/// Whether nothing can tell them apart: they are equal constants, or the same tensor, list, dict or object.
bool are_identical(const Value& a, const Value& b);

}  // namespace stoker::torch::script
