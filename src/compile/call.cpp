#include "compile/call.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/error.h"

namespace stoker::compile {
namespace {

using Kind = Value::Kind;

// Beyond this an int is part of the form, since sums and products of dimensions must not overflow.
constexpr std::int64_t largest_leaf = std::int64_t{1} << 48;

class Flattener {
 public:
  explicit Flattener(FlatCall& flat) : flat_(flat) {}

  void add(const NamedValues& values) {
    add_number(values.size());
    for (const auto& [name, value] : values) {
      add_text(name);
      add(value);
    }
  }

  void add_text(std::string_view text) {
    add_number(text.size());
    flat_.form += text;
  }

  /// For one that is never a leaf: a key or an answer.
  void add_whole(const Value& value) { add_text(to_string(value)); }

 private:
  void add_number(std::size_t number) {
    for (; number >= 0x80; number >>= 7) flat_.form += static_cast<char>(number | 0x80);
    flat_.form += static_cast<char>(number);
  }

  void add(const Value& value) {
    const Kind kind = value.kind();
    add_number(2 * static_cast<std::size_t>(kind) + (is_leaf(value) ? 1 : 0));
    if (is_leaf(value)) {
      flat_.leaves.push_back(&value);
      if (kind != Kind::tensor) return;
      add_number(static_cast<std::size_t>(value.as_tensor().type()));
      add_number(value.as_tensor().rank());
    } else if (kind == Kind::tuple || kind == Kind::list) {
      add_number(value.size());
      for (const Value& item : value.items()) add(item);
    } else if (kind == Kind::dict) {
      add_number(value.size());
      for (const auto& [key, item] : value.entries()) {
        add_whole(key);
        add(item);
      }
    } else if (kind == Kind::object) {
      add_text(value.class_name());
      add(value.attributes());
    } else {
      add_whole(value);
    }
  }

  FlatCall& flat_;
};

void add_leaves(const Value& value, const std::string& path, std::vector<Leaf>& leaves) {
  if (is_leaf(value)) {
    leaves.push_back({path, value});
  } else if (value.kind() == Kind::tuple || value.kind() == Kind::list) {
    for (std::size_t i = 0; i < value.size(); ++i) add_leaves(value[i], path + subscript_text(i), leaves);
  } else if (value.kind() == Kind::dict) {
    for (const auto& [key, item] : value.entries()) add_leaves(item, path + subscript_text(key), leaves);
  } else if (value.kind() == Kind::object) {
    for (const auto& [name, item] : value.attributes())
      add_leaves(item, fmt::format("{}.{}", path, name), leaves);
  }
}

}  // namespace

void add_positional(Call& call, std::span<const std::string> names, std::span<const Value> positional) {
  if (positional.size() > names.size()) {
    fail(ErrorCode::invalid_argument, "{} takes {} inputs, not {}: {}", call.method, names.size(),
         positional.size(), fmt::join(names, ", "));
  }
  call.arguments.reserve(call.arguments.size() + positional.size());
  for (std::size_t i = 0; i < positional.size(); ++i) call.arguments.emplace_back(names[i], positional[i]);
}

void sort_arguments(Call& call) {
  constexpr auto name = &NamedValues::value_type::first;
  std::ranges::sort(call.arguments, {}, name);
  if (const auto twice = std::ranges::adjacent_find(call.arguments, {}, name); twice != call.arguments.end())
    fail(ErrorCode::invalid_argument, "input \"{}\" is given twice", twice->first);
}

bool is_leaf(const Value& value) {
  const Kind kind = value.kind();
  if (kind == Kind::integer) return -largest_leaf <= value.as_int() && value.as_int() <= largest_leaf;
  return kind == Kind::tensor || kind == Kind::real;
}

Shape input_shape(const Value& leaf) {
  if (leaf.kind() != Kind::integer) return leaf.is_tensor() ? leaf.as_tensor().shape() : Shape{};
  return {0, std::max<std::int64_t>(leaf.as_int(), 0), std::max<std::int64_t>(-leaf.as_int(), 0)};
}

Tensor input_for(const Value& leaf) {
  if (leaf.is_tensor()) return leaf.as_tensor();
  if (leaf.kind() == Kind::real) return Tensor::from_vector<double>({leaf.as_double()}, {});
  return {DataType::uint8, input_shape(leaf)};
}

FlatCall flatten(const Call& call) {
  FlatCall flat;
  Flattener flattener(flat);
  flattener.add_text(call.class_name);
  flattener.add_text(call.method);
  flattener.add(call.arguments);
  flat.argument_leaves = flat.leaves.size();
  flat.has_callers_state = !call.class_name.empty();
  flattener.add(call.state);
  flat.form += {call.wants_tensors ? 't' : 'v', call.may_guess ? 'g' : 'a'};
  for (const Value& answer : call.answers) flattener.add_whole(answer);
  return flat;
}

std::vector<Leaf> named_leaves(const Call& call) {
  std::vector<Leaf> leaves;
  for (const auto& [name, value] : call.arguments) add_leaves(value, name, leaves);
  for (const auto& [path, value] : call.state) add_leaves(value, "self." + path, leaves);
  std::set<std::string> names;
  for (Leaf& leaf : leaves) {
    while (!names.insert(leaf.name).second) leaf.name += "'";
  }
  return leaves;
}

std::string subscript_text(const Value& key) {
  return fmt::format("[{}]", key.kind() == Kind::string ? key.as_string() : to_string(key));
}

}  // namespace stoker::compile
