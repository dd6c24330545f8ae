#include "c_api/compiler/value.h"

#include "c_api/handles.h"

using namespace stoker;
using namespace stoker::c_api;

static_assert(STOKER_VALUE_OBJECT == static_cast<int>(Value::Kind::object));

namespace {

const Value& value_of(const stoker_value* value) { return require(value, "a value")->value; }

Values to_values(const stoker_value* const* handles, std::size_t count, std::string_view name) {
  Values values;
  for (const stoker_value* handle : require_array(handles, count, name)) values.push_back(value_of(handle));
  return values;
}

template <class Make>
stoker_status create_value(stoker_value** result, Make&& make) {
  return create(result, [&] { return new stoker_value{make()}; });
}

const Value& with_index(const stoker_value* handle, std::size_t index) {
  const Value& value = value_of(handle);
  if (index >= value.size()) {
    fail(ErrorCode::invalid_argument, "there is no item {}: the {} has {}", index, to_string(value.kind()),
         value.size());
  }
  return value;
}

}  // namespace

NamedValues c_api::to_named_values(std::span<const stoker_argument> arguments) {
  NamedValues named;
  for (const auto& [name, value] : arguments) {
    if (!name) fail(ErrorCode::invalid_argument, "a value has no name where names are needed");
    named.emplace_back(name, value_of(value));
  }
  return named;
}

stoker_status stoker_value_none(stoker_value** value) {
  return create_value(value, [] { return Value(); });
}

stoker_status stoker_value_bool(bool content, stoker_value** value) {
  return create_value(value, [&] { return content; });
}

stoker_status stoker_value_int(int64_t content, stoker_value** value) {
  return create_value(value, [&] { return content; });
}

stoker_status stoker_value_double(double content, stoker_value** value) {
  return create_value(value, [&] { return content; });
}

stoker_status stoker_value_string(const char* text, size_t size, stoker_value** value) {
  return create_value(value, [&] { return std::string(require_array(text, size, "text").data(), size); });
}

stoker_status stoker_value_tensor(const stoker_tensor* tensor, stoker_value** value) {
  return create_value(value, [&] { return require(tensor, "tensor")->tensor; });
}

stoker_status stoker_value_tuple(const stoker_value* const* items, size_t count, stoker_value** value) {
  return create_value(value, [&] { return Value::tuple(to_values(items, count, "items")); });
}

stoker_status stoker_value_list(const stoker_value* const* items, size_t count, stoker_value** value) {
  return create_value(value, [&] { return Value::list(to_values(items, count, "items")); });
}

stoker_status stoker_value_dict(const stoker_value* const* keys, const stoker_value* const* items,
                                size_t count, stoker_value** value) {
  return create_value(value, [&] {
    const Values firsts = to_values(keys, count, "keys");
    const Values seconds = to_values(items, count, "items");
    Value::Entries entries;
    for (std::size_t i = 0; i < count; ++i) entries.emplace_back(firsts[i], seconds[i]);
    return Value::dict(std::move(entries));
  });
}

stoker_status stoker_value_object(const char* class_name, const stoker_argument* attributes, size_t count,
                                  stoker_value** value) {
  return create_value(value, [&] {
    return Value::object(require(class_name, "class_name"),
                         to_named_values(require_array(attributes, count, "attributes")));
  });
}

void stoker_value_free(stoker_value* value) { delete value; }

stoker_value_kind stoker_value_kind_of(const stoker_value* value) {
  return value ? static_cast<stoker_value_kind>(value->value.kind()) : 0;
}

stoker_status stoker_value_as_bool(const stoker_value* value, bool* content) {
  return guard([&] { *require(content, "content") = value_of(value).as_bool(); });
}

stoker_status stoker_value_as_int(const stoker_value* value, int64_t* content) {
  return guard([&] { *require(content, "content") = value_of(value).as_int(); });
}

stoker_status stoker_value_as_double(const stoker_value* value, double* content) {
  return guard([&] { *require(content, "content") = value_of(value).as_double(); });
}

stoker_status stoker_value_as_string(const stoker_value* value, const char** text, size_t* size) {
  return create(text, [&] {
    const std::string& content = value_of(value).as_string();
    if (size) *size = content.size();
    return content.c_str();
  });
}

stoker_status stoker_value_as_tensor(const stoker_value* value, stoker_tensor** tensor) {
  return create(tensor, [&] { return new stoker_tensor{value_of(value).as_tensor()}; });
}

stoker_status stoker_value_class_name(const stoker_value* value, const char** name) {
  return create(name, [&] { return value_of(value).class_name().c_str(); });
}

stoker_status stoker_value_size(const stoker_value* value, size_t* size) {
  return guard([&] { *require(size, "size") = value_of(value).size(); });
}

stoker_status stoker_value_item(const stoker_value* value, size_t index, stoker_value** item) {
  return create_value(item, [&] {
    const Value& whole = with_index(value, index);
    if (whole.kind() == Value::Kind::dict) return whole.entries()[index].second;
    return whole.kind() == Value::Kind::object ? whole.attributes()[index].second : whole.items()[index];
  });
}

stoker_status stoker_value_key(const stoker_value* value, size_t index, stoker_value** key) {
  return create_value(key, [&] {
    const Value& whole = with_index(value, index);
    return whole.kind() == Value::Kind::object ? Value(whole.attributes()[index].first)
                                               : whole.entries()[index].first;
  });
}

stoker_status stoker_value_find(const stoker_value* value, const char* name, stoker_value** item) {
  return create_value(item, [&] { return value_of(value)[require(name, "name")]; });
}
