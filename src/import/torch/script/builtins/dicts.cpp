#include <algorithm>
#include <array>

#include "import/torch/script/builtins.h"
#include "import/torch/script/text.h"

namespace stoker::torch::script {
namespace {

constexpr auto changes = Builtin::Effect::changes_first;

Dict::Items& entries(const Operands& in) { return *in[0].as<Dict>()->items; }

/// The entry for a key, whether or not the dict has one.
class Entry {
 public:
  Entry(const Operands& in, Value key) : in_(in), key_(std::move(key)) {
    // Comparing keys is much quicker than evaluating them.
    constexpr std::int64_t keys_per_step = 64;
    place_ = std::ranges::find_if(entries(in),
                                  [&](const auto& entry) { return are_identical(entry.first, key_); });
    in.machine.spend((place_ - entries(in).begin()) / keys_per_step);
  }
  explicit Entry(const Operands& in) : Entry(in, in.known(1)) {}

  bool exists() const { return place_ != entries(in_).end(); }

  Value get() const {
    if (!exists()) raise("KeyError", *TextBuilder(in_.machine).add(key_).finish().as<std::string>());
    return place_->second;
  }

  Value set(Value value) const {
    return (exists() ? *place_ : entries(in_).emplace_back(key_, Value())).second = std::move(value);
  }

  Value take_out() const {
    Value value = get();
    entries(in_).erase(place_);
    return value;
  }

 private:
  const Operands& in_;
  Value key_;
  Dict::Items::iterator place_;
};

Value get_or_default(const Operands& in) {
  const Entry entry(in);
  return entry.exists() ? entry.get() : in[2];
}

Value set_default(const Operands& in) {
  const Entry entry(in);
  return entry.exists() ? entry.get() : entry.set(in[2]);
}

Value pop(const Operands& in) {
  const Entry entry(in);
  return entry.exists() || in.size() < 3 ? entry.take_out() : in[2];
}

// Unlike Python's, TorchScript's gives the oldest.
Value pop_item(const Operands& in) {
  if (entries(in).empty()) raise("KeyError", "popitem(): dictionary is empty");
  const Value key = entries(in).front().first;
  return Tuple{{key, Entry(in, key).take_out()}};
}

Value update(const Operands& in) {
  expect(in[1].is<Dict>(), "a Dict is needed, not {}", in[1].type_name());
  for (const auto& [key, value] : Dict::Items(*in[1].as<Dict>()->items)) {
    in.machine.spend_on(value);
    Entry(in, key).set(value);
  }
  return {};
}

Value clear(const Operands& in) {
  entries(in).clear();
  return {};
}

template <auto project>
Value listing(const Operands& in) {
  Values items;
  for (const auto& [key, value] : entries(in)) items.push_back(project(key, value));
  return List(std::move(items));
}

Value key_of(const Value& key, const Value& /*value*/) { return key; }
Value value_of(const Value& /*key*/, const Value& value) { return value; }
Value pair_of(const Value& key, const Value& value) { return Tuple{{key, value}}; }

constexpr auto table = std::to_array<Builtin>({
    {"aten::len", [](const Operands& in) -> Value { return std::ssize(entries(in)); }},
    {"aten::__getitem__", [](const Operands& in) { return Entry(in).get(); }},
    {"aten::__contains__", [](const Operands& in) -> Value { return Entry(in).exists(); }},
    {"aten::get", get_or_default},
    {"aten::keys", listing<key_of>},
    {"aten::values", listing<value_of>},
    {"aten::items", listing<pair_of>},
    {"aten::copy", [](const Operands& in) { return with_parts(in[0], parts_of(in[0])); }},
    {"aten::_set_item", [](const Operands& in) { return Entry(in).set(in[2]); }, changes},
    {"aten::setdefault", set_default, changes},
    {"aten::pop", pop, changes},
    {"aten::Delete", pop, changes},
    {"aten::popitem", pop_item, changes},
    {"aten::update", update, changes},
    {"aten::clear", clear, changes},
});

}  // namespace

std::span<const Builtin> dict_builtins() { return table; }

}  // namespace stoker::torch::script
