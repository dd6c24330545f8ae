#include <fmt/format.h>
#include <stoker/value.h>

#include <algorithm>
#include <array>
#include <map>
#include <ostream>

#include "base/data_type.h"
#include "base/error.h"
#include "base/python_text.h"
#include "runtime/messages.h"

namespace stoker {

struct Value::Parts {
  Kind kind;
  Values items;
  Entries entries;
  /// Each entry's position, by its printed key.
  std::map<std::string, std::size_t> positions;
  std::string class_name;
  NamedValues attributes;
  int depth = 1;
};

namespace {

using Kind = Value::Kind;

[[noreturn]] void fail_kind(const Value& value, std::string_view wanted) {
  fail(ErrorCode::invalid_argument, "the value's kind is {}, not {}", to_string(value.kind()), wanted);
}

template <class Wanted, class Content>
const Wanted& get(const Content& content, const Value& value, Kind kind) {
  if (const auto* found = std::get_if<Wanted>(&content)) return *found;
  fail_kind(value, to_string(kind));
}

const std::byte* element_at(const Tensor& dense, std::int64_t index) {
  return static_cast<const std::byte*>(dense.data()) + index * size_of(dense.type());
}

bool have_equal_elements(const Tensor& a, const Tensor& b) {
  if (a.type() != b.type() || a.shape() != b.shape()) return false;
  const Tensor left = a.to(cpu());
  const Tensor right = b.to(cpu());
  if (!is_float(a.type()))
    return std::equal(element_at(left, 0), element_at(left, a.elements()), element_at(right, 0));
  for (std::int64_t i = 0; i < a.elements(); ++i) {
    if (read_element<double>(a.type(), element_at(left, i)) !=
        read_element<double>(a.type(), element_at(right, i)))
      return false;
  }
  return true;
}

std::string tensor_text(const Tensor& tensor) {
  constexpr std::int64_t most_shown = 8;
  const DataType type = tensor.type();
  const Tensor host = tensor.to(cpu());
  std::vector<std::string> shown;
  for (std::int64_t i = 0; i < std::min(host.elements(), most_shown); ++i) {
    shown.push_back(is_integer(type) ? std::to_string(read_element<std::int64_t>(type, element_at(host, i)))
                                     : fmt::format("{:g}", read_element<double>(type, element_at(host, i))));
  }
  if (host.elements() > most_shown) shown.emplace_back("...");
  return fmt::format("tensor({}{}, [{}]{})", to_string(type), runtime::shape_text(tensor.shape()),
                     fmt::join(shown, ", "),
                     tensor.device().is_cuda() ? ", " + to_string(tensor.device()) : "");
}

template <class Range, class Print>
std::string joined(const Range& range, Print print) {
  std::string text;
  for (const auto& each : range) text += (text.empty() ? "" : ", ") + print(each);
  return text;
}

}  // namespace

Value::Value(Parts parts) {
  const auto hold = [&](const Value& part) {
    if (const auto* inner = std::get_if<std::shared_ptr<const Parts>>(&part.content_))
      parts.depth = std::max(parts.depth, (*inner)->depth + 1);
  };
  for (const Value& item : parts.items) hold(item);
  for (const auto& entry : parts.entries) hold(entry.second);
  for (const auto& attribute : parts.attributes) hold(attribute.second);
  if (parts.depth > max_depth) fail(ErrorCode::invalid_argument, "a value is nested over {} deep", max_depth);
  content_ = std::make_shared<const Parts>(std::move(parts));
}

Value Value::tuple(Values items) { return Value(Parts{.kind = Kind::tuple, .items = std::move(items)}); }

Value Value::list(Values items) { return Value(Parts{.kind = Kind::list, .items = std::move(items)}); }

Value Value::dict(Entries entries) {
  Parts parts{.kind = Kind::dict, .entries = std::move(entries)};
  for (const auto& [key, value] : parts.entries) {
    if (key.is_none() || key.kind() > Kind::string) fail_kind(key, "a dict's key: a bool, number or string");
    if (!parts.positions.emplace(to_string(key), parts.positions.size()).second)
      fail(ErrorCode::invalid_argument, "the dict has the key {} twice", to_string(key));
  }
  return Value(std::move(parts));
}

Value Value::object(std::string class_name, NamedValues attributes) {
  return Value(
      Parts{.kind = Kind::object, .class_name = std::move(class_name), .attributes = std::move(attributes)});
}

Kind Value::kind() const {
  // The other alternatives are in the order of their kinds.
  const auto* parts = std::get_if<std::shared_ptr<const Parts>>(&content_);
  return parts != nullptr ? (*parts)->kind : static_cast<Kind>(content_.index());
}

const Value::Parts& Value::parts(Kind kind) const {
  if (this->kind() != kind) fail_kind(*this, to_string(kind));
  return *std::get<std::shared_ptr<const Parts>>(content_);
}

bool Value::as_bool() const { return get<bool>(content_, *this, Kind::boolean); }

std::int64_t Value::as_int() const { return get<std::int64_t>(content_, *this, Kind::integer); }

double Value::as_double() const {
  return kind() == Kind::integer ? static_cast<double>(as_int()) : get<double>(content_, *this, Kind::real);
}

const std::string& Value::as_string() const {
  return *get<std::shared_ptr<const std::string>>(content_, *this, Kind::string);
}

const Tensor& Value::as_tensor() const {
  return *get<std::shared_ptr<const Tensor>>(content_, *this, Kind::tensor);
}

const Values& Value::items() const {
  if (kind() != Kind::tuple && kind() != Kind::list) fail_kind(*this, "tuple or list");
  return parts(kind()).items;
}

const Value::Entries& Value::entries() const { return parts(Kind::dict).entries; }

const std::string& Value::class_name() const { return parts(Kind::object).class_name; }

const NamedValues& Value::attributes() const { return parts(Kind::object).attributes; }

std::size_t Value::size() const {
  if (kind() == Kind::dict) return entries().size();
  return kind() == Kind::object ? attributes().size() : items().size();
}

const Value& Value::operator[](const Value& key) const {
  if (kind() == Kind::dict) {
    const auto& positions = parts(Kind::dict).positions;
    if (const auto found = positions.find(to_string(key)); found != positions.end())
      return entries()[found->second].second;
  } else if (kind() == Kind::object) {
    const auto found = std::ranges::find(attributes(), key.as_string(), &NamedValues::value_type::first);
    if (found != attributes().end()) return found->second;
  } else if (key.as_int() >= 0 && key.as_int() < std::ssize(items())) {
    return items()[key.as_int()];
  }
  fail(ErrorCode::invalid_argument, "the {} has no [{}]", to_string(kind()), to_string(key));
}

bool Value::operator==(const Value& other) const {
  if (kind() != other.kind()) return false;
  switch (kind()) {
    case Kind::string: return as_string() == other.as_string();
    case Kind::tensor: return have_equal_elements(as_tensor(), other.as_tensor());
    case Kind::tuple:
    case Kind::list: return items() == other.items();
    case Kind::object: return class_name() == other.class_name() && attributes() == other.attributes();
    case Kind::dict:
      return std::ranges::equal(
          parts(Kind::dict).positions, other.parts(Kind::dict).positions,
          [&](const auto& a, const auto& b) { return entries()[a.second] == other.entries()[b.second]; });
    default: return content_ == other.content_;
  }
}

std::string_view to_string(Kind kind) {
  constexpr std::array names{"None",   "bool",  "int",  "double", "string",
                             "tensor", "tuple", "list", "dict",   "object"};
  return names.at(static_cast<std::size_t>(kind));
}

std::string to_string(const Value& value) {
  const auto item = [](const Value& each) { return to_string(each); };
  const auto entry = [](const auto& each) { return to_string(each.first) + ": " + to_string(each.second); };
  const auto attribute = [](const auto& each) { return each.first + "=" + to_string(each.second); };
  switch (value.kind()) {
    case Kind::none: return "None";
    case Kind::boolean: return value.as_bool() ? "True" : "False";
    case Kind::integer: return std::to_string(value.as_int());
    case Kind::real: return python_text(value.as_double());
    case Kind::string: return python_text(value.as_string());
    case Kind::tensor: return tensor_text(value.as_tensor());
    case Kind::tuple: return "(" + joined(value.items(), item) + (value.size() == 1 ? ",)" : ")");
    case Kind::list: return "[" + joined(value.items(), item) + "]";
    case Kind::dict: return "{" + joined(value.entries(), entry) + "}";
    case Kind::object: return value.class_name() + "(" + joined(value.attributes(), attribute) + ")";
  }
  return {};
}

std::ostream& operator<<(std::ostream& out, const Value& value) { return out << to_string(value); }

}  // namespace stoker
