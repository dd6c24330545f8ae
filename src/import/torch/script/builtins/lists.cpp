#include <algorithm>
#include <array>
#include <cmath>

#include "import/torch/script/builtins.h"

namespace stoker::torch::script {
namespace {

constexpr auto changes = Builtin::Effect::changes_first;

// ---- Those that also take a list whose length only the run knows

Value length(const Operands& in) {
  if (const PackedItems* packed = packed_items(in[0])) return packed->shapes->shape.front();
  return std::ssize(in[0].is<Tuple>() ? *in[0].items() : in.list());
}

bool are_alike(const Value& a, const Value& b) {
  const auto* first = a.as<Tensor>();
  const auto* second = b.as<Tensor>();
  if (first == nullptr || second == nullptr) return a.is_number() && a.type_name() == b.type_name();
  return first->type() == second->type() && first->rank() == second->rank();
}

// For a position that no assumption about the inputs' sizes can settle.
std::optional<PackedItems> packed_for_lookup(const Operands& in) {
  if (const PackedItems* packed = packed_items(in[0])) return *packed;
  if (Machine::is_known(in[1]) || in.machine.from_inputs(in[1])) return std::nullopt;
  const Values items = in.items();
  if (items.empty() ||
      !std::ranges::all_of(items, [&](const Value& item) { return are_alike(item, items[0]); }))
    return std::nullopt;
  Edges edges;
  for (const Value& item : items) edges.push_back(in.machine.tracer.edge_of(item));
  return PackedItems({in.machine.tracer.graph(), edges[0]->type, edges}, items[0].is_number());
}

Value get_item(const Operands& in) {
  Tracer& tracer = in.machine.tracer;
  expect(in[0].items() != nullptr, "{} has no items", in[0].type_name());
  if (const std::optional<PackedItems> packed = packed_for_lookup(in)) {
    const Edge item = packed->read(tracer).at(tracer.dim_of(in[1]));
    return packed->are_numbers ? tracer.number(item) : Value(item);
  }
  return (*in[0].items())[checked_position(in.integer(1), in[0].items()->size(), "list")];
}

Value append(const Operands& in) {
  if (const PackedItems* packed = packed_items(in[0])) {
    const ops::Sequence items = packed->read(in.machine.tracer);
    const Edge item = in.machine.tracer.edge_of(in[1]);
    if (item->type == items.type()) {
      set_parts(in[0], {make_object<PackedItems>(items.insert(items.length(), item), packed->are_numbers)});
      return in[0];
    }
  }
  in.list().push_back(in[1]);
  return in[0];
}

template <Edge (ops::Sequence::*join)(int) const>
Value join_packed(const Operands& in) {
  return (packed_items(in[0])->read(in.machine.tracer).*join)(static_cast<int>(in.integer(1, 0)));
}

// ---- Changes

Values::iterator item_at(const Operands& in, std::int64_t position) {
  Values& list = in.list();
  return list.begin() + static_cast<std::ptrdiff_t>(checked_position(position, list.size(), "list"));
}

Value set_item(const Operands& in) {
  *item_at(in, in.integer(1)) = in[2];
  return in[0];
}

Value extend(const Operands& in) {
  std::ranges::move(in.items(1), std::back_inserter(in.list()));
  return in[0];
}

// Moving the items that follow a position is much quicker than evaluating them.
void spend_on_shift(const Operands& in, std::int64_t items) { in.machine.spend(items / 16); }

Value insert(const Operands& in) {
  Values& list = in.list();
  const std::int64_t given = in.integer(1);
  const std::int64_t position =
      std::clamp<std::int64_t>(given < 0 ? given + std::ssize(list) : given, 0, std::ssize(list));
  spend_on_shift(in, std::ssize(list) - position);
  list.insert(list.begin() + position, in[2]);
  return {};
}

Value take_out(const Operands& in, std::int64_t position) {
  const auto place = item_at(in, position);
  spend_on_shift(in, in.list().end() - place);
  Value item = std::move(*place);
  in.list().erase(place);
  return item;
}

Value pop(const Operands& in) { return take_out(in, in.integer(1, -1)); }

Value assign(const Operands& in, Values items) {
  in.list() = std::move(items);
  return in[0];
}

// ---- New lists

Values repeated(const Operands& in) {
  const Values items = in.items();
  const std::int64_t count = items.empty() ? 0 : std::max<std::int64_t>(in.integer(1), 0);
  for (const Value& item : items) in.machine.spend_on(item, count);
  Values all;
  for (std::int64_t i = 0; i < count; ++i) all.append_range(items);
  return all;
}

Value concatenate(const Operands& in) {
  Values all = in.items(0);
  std::ranges::move(in.items(1), std::back_inserter(all));
  return List(std::move(all));
}

Value slice(const Operands& in) {
  const Values items = in.items();
  Values chosen;
  for (const std::size_t position : sliced_positions(in, items.size())) chosen.push_back(items[position]);
  return with_parts(in[0], std::move(chosen));
}

// Of settled values.
bool is_less(const Value& a, const Value& b) {
  expect(a.type_name() == b.type_name() && (a.is_number() || a.is<std::string, Tuple>()),
         "{} and {} cannot be sorted", a.type_name(), b.type_name());
  if (a.is<Tuple>()) return std::ranges::lexicographical_compare(*a.items(), *b.items(), is_less);
  if (a.is<double>()) return !std::isnan(*a.as<double>()) && !(*a.as<double>() >= *b.as<double>());
  if (a.is<bool>()) return !*a.as<bool>() && *b.as<bool>();
  return a.is<Dim>() ? a.as<Dim>()->value() < b.as<Dim>()->value()
                     : *a.as<std::string>() < *b.as<std::string>();
}

Values sorted(const Operands& in) {
  Values items = parts_of(in.machine.settle(Tuple{in.items()}));
  const bool is_reversed = in.integer(1, 0) != 0;
  std::ranges::stable_sort(
      items, [&](const Value& a, const Value& b) { return is_reversed ? is_less(b, a) : is_less(a, b); });
  return items;
}

Values reversed(const Operands& in) {
  Values items = in.items();
  std::ranges::reverse(items);
  return items;
}

// ---- Searches and reductions

Values matches(const Operands& in) {
  const Value wanted = in.machine.settle_text(in[1], 1);
  Values flags = in.items();
  for (std::size_t i = 0; i < flags.size(); ++i)
    flags[i] = are_equal(in.machine, in.machine.settle_text(flags[i], 2 + i), wanted);
  return flags;
}

Values converted(const Operands& in, Values items, std::string_view conversion) {
  for (Value& item : items) item = in.machine.apply(conversion, {item});
  return items;
}

Value fold(const Operands& in, const Values& items, std::string_view name, std::optional<Value> start = {}) {
  if (items.empty() && !start) raise("ValueError", "the list is empty");
  for (const Value& item : items) start = start ? in.machine.apply(name, {*start, item}) : item;
  return *start;
}

std::int64_t first_match(const Operands& in) {
  const Values flags = matches(in);
  for (std::int64_t i = 0; i < std::ssize(flags); ++i) {
    if (in.machine.integer(flags[i], ~i) != 0) return i;
  }
  raise("ValueError", "the value is not in the list");
}

constexpr auto table = std::to_array<Builtin>({
    {"aten::len", length},
    {"aten::__getitem__", get_item},
    {"aten::cat", join_packed<&ops::Sequence::concatenate>},
    {"aten::stack", join_packed<&ops::Sequence::stack>},
    {"aten::append", append, changes},
    {"aten::_set_item", set_item, changes},
    {"aten::extend", extend, changes},
    {"aten::add_", extend, changes},
    {"aten::insert", insert, changes},
    {"aten::pop", pop, changes},
    {"aten::Delete", pop, changes},
    {"aten::remove", [](const Operands& in) { return take_out(in, first_match(in)); }, changes},
    {"aten::clear", [](const Operands& in) { return assign(in, {}); }, changes},
    {"aten::mul_", [](const Operands& in) { return assign(in, repeated(in)); }, changes},
    {"aten::sort", [](const Operands& in) { return assign(in, sorted(in)); }, changes},
    {"aten::reverse", [](const Operands& in) { return assign(in, reversed(in)); }, changes},
    {"aten::list", [](const Operands& in) -> Value { return List(in.items()); }},
    {"aten::copy", [](const Operands& in) -> Value { return List(in.items()); }},
    {"aten::mul", [](const Operands& in) -> Value { return List(repeated(in)); }},
    {"aten::sorted", [](const Operands& in) -> Value { return List(sorted(in)); }},
    {"aten::add", concatenate},
    {"aten::slice", slice},
    {"aten::eq", equal_operands},
    {"aten::ne", unequal_operands},
    {"aten::Bool", [](const Operands& in) { return in.machine.apply("aten::Bool", {length(in)}); }},
    {"aten::index", [](const Operands& in) -> Value { return first_match(in); }},
    {"aten::__contains__", [](const Operands& in) { return fold(in, matches(in), "aten::__or__", false); }},
    {"aten::count",
     [](const Operands& in) { return fold(in, converted(in, matches(in), "aten::Int"), "aten::add", 0); }},
    {"aten::any",
     [](const Operands& in) {
       return fold(in, converted(in, in.items(), "aten::Bool"), "aten::__or__", false);
     }},
    {"aten::all",
     [](const Operands& in) {
       return fold(in, converted(in, in.items(), "aten::Bool"), "aten::__and__", true);
     }},
    {"aten::sum", [](const Operands& in) { return fold(in, in.items(), "aten::add", 0); }},
    {"prim::min", [](const Operands& in) { return fold(in, in.items(), "prim::min"); }},
    {"prim::max", [](const Operands& in) { return fold(in, in.items(), "prim::max"); }},
});

}  // namespace

std::span<const Builtin> list_builtins() { return table; }

}  // namespace stoker::torch::script
