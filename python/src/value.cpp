#include "value.h"

#include "arrays.h"

namespace stoker::python {

Values Converter::to_items(nb::handle sequence, std::string_view name, int depth) {
  Values items;
  items.reserve(nb::len(sequence));
  for (const nb::handle item : sequence) items.push_back(to_value(item, name, depth + 1));
  return items;
}

Value Converter::to_value(nb::handle argument, std::string_view name, int depth) {
  // A list may hold itself.
  if (depth > Value::max_depth) refuse("\"{}\" is nested over {} deep", name, Value::max_depth);
  if (argument.is_none()) return {};
  if (nb::isinstance<nb::bool_>(argument)) return nb::cast<bool>(argument);
  if (nb::isinstance<nb::int_>(argument)) return expect<std::int64_t>(argument, name, "an int of 64 bits");
  // NumPy's float64 is a float too, but has a type to keep.
  if (PyFloat_CheckExact(argument.ptr())) return nb::cast<double>(argument);
  if (nb::isinstance<nb::str>(argument)) return expect<std::string>(argument, name, "valid Unicode");
  if (nb::isinstance<nb::tuple>(argument)) return Value::tuple(to_items(argument, name, depth));
  if (nb::isinstance<nb::list>(argument)) return Value::list(to_items(argument, name, depth));
  if (nb::isinstance<nb::dict>(argument)) {
    Value::Entries entries;
    for (const auto [key, item] : nb::borrow<nb::dict>(argument))
      entries.emplace_back(to_value(key, name, depth + 1), to_value(item, name, depth + 1));
    return Value::dict(std::move(entries));
  }
  if (nb::isinstance<Object>(argument)) {
    const auto& object = nb::cast<const Object&>(argument);
    as_numpy_ = as_numpy_ && object.as_numpy;
    return object.value;
  }
  as_numpy_ = as_numpy_ && belongs_to_numpy(argument);
  return to_tensor(argument, name);
}

Values Converter::to_values(const nb::args& arguments, std::span<const std::string> names) {
  Values values;
  values.reserve(arguments.size());
  for (const nb::handle argument : arguments)
    values.push_back(to_value(
        argument, values.size() < names.size() ? std::string_view(names[values.size()]) : "argument"));
  return values;
}

NamedValues Converter::to_named_values(nb::handle arguments) {
  NamedValues values;
  for_each_named(arguments, "inputs", [&](const std::string& name, nb::handle argument) {
    values.emplace_back(name, to_value(argument, name));
  });
  return values;
}

nb::object Converter::to_python(const Value& value) const {
  using enum Value::Kind;
  switch (value.kind()) {
    case none: return nb::none();
    case boolean: return nb::bool_(value.as_bool());
    case integer: return nb::int_(value.as_int());
    case real: return nb::float_(value.as_double());
    case string: return nb::str(value.as_string().data(), value.as_string().size());
    case tensor: return to_object(value.as_tensor(), as_numpy_);
    case object: return nb::cast(Object{module_, value, as_numpy_});
    case dict: {
      nb::dict entries;
      for (const auto& [key, item] : value.entries()) entries[to_python(key)] = to_python(item);
      return entries;
    }
    default: {
      nb::list items;
      for (const Value& item : value.items()) items.append(to_python(item));
      return value.kind() == list ? nb::object(items) : nb::tuple(items);
    }
  }
}

}  // namespace stoker::python
