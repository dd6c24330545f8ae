#include "import/torch/script/builtins.h"

#include <algorithm>
#include <array>

namespace stoker::torch::script {
namespace {

const Builtin* find_in(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  return found == table.end() ? nullptr : &*found;
}

bool is_text(const Value& value) {
  return value.is<std::string>() || object_as<PendingText>(value) != nullptr;
}

const Builtin* find_builtin(std::string_view name, const Operands& in) {
  if (const Builtin* builtin = find_in(language_builtins(), name)) return builtin;
  const Value& first = in[0];
  if (name == "aten::cat" || name == "aten::stack")
    return packed_items(first) ? find_in(list_builtins(), name) : nullptr;
  if (is_text(first)) return find_in(string_builtins(), name);
  if (first.is<Dict>()) return find_in(dict_builtins(), name);
  const bool may_compare = first.is<Tuple, List, None, AnyDevice, ObjectPtr>();
  return may_compare && !first.is_special_tensor() ? find_in(list_builtins(), name) : nullptr;
}

bool writes_first(std::string_view name) {
  return name.starts_with("aten::__i") || (name.ends_with('_') && !name.ends_with("__"));
}

// Operators take ordinary lists and strings.
void prepare_for_operator(const Operands& in, Values& values) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (is_text(values[i])) values[i] = in.text(i);
    if (!values[i].is<List>()) continue;
    for (const Value& item : in.list(i)) in.machine.aliases.check(item);
  }
}

// An operator may need a number to be known, as an axis must be.
Value apply_or_settle(Machine& machine, std::string_view name, Arguments& arguments) {
  try {
    return machine.apply(name, arguments);
  } catch (const Error& error) {
    const auto settles = [&](const Value& value) {
      const Values one{value};
      return std::ranges::any_of(value.items() != nullptr ? *value.items() : one, [&](const Value& item) {
        return !Machine::is_known(item) && machine.can_settle(item);
      });
    };
    if (error.code() != ErrorCode::unsupported ||
        (std::ranges::none_of(arguments.positional, settles) &&
         std::ranges::none_of(arguments.keywords, settles, &std::pair<std::string, Value>::second)))
      throw;
  }
  std::uint64_t part = 0;
  for (Value& value : arguments.positional) value = machine.settle(value, part++);
  for (auto& [keyword, value] : arguments.keywords) value = machine.settle(value, part++);
  return machine.apply(name, arguments);
}

// A region can undo a write to a tensor's elements, but not a change of its shape.
Value apply_in_place(Machine& machine, std::string_view name, Arguments& arguments, const Tensor& written) {
  const Tensor before(written.storage()->contents);
  before.become(written);
  Value result = apply_or_settle(machine, name, arguments);
  if (machine.is_in_region() &&
      (written.shape() != before.shape() || written.strides() != before.strides())) {
    written.become(before);
    fail(ErrorCode::unsupported, "{} reshapes a tensor only if the run decides to, so it takes a Module",
         name);
  }
  machine.aliases.note_write(written);
  return result;
}

}  // namespace

const Value& Operands::operator[](std::size_t index) const {
  static const Value none;
  return index < values_.size() ? values_[index] : none;
}

std::int64_t Operands::integer(std::size_t index, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(index) ? *otherwise : machine.integer((*this)[index], index);
}

std::string Operands::text(std::size_t index, std::optional<std::string_view> otherwise) const {
  if (otherwise && !has(index)) return std::string(*otherwise);
  expect(is_text((*this)[index]), "a str is needed, not {}", (*this)[index].type_name());
  return *known(index).as<std::string>();
}

Values& Operands::list(std::size_t index) const {
  const Value& value = (*this)[index];
  expect(value.is<List>(), "a List is needed, not {}", value.type_name());
  if (const PackedItems* packed = packed_items(value)) {
    const ops::Sequence sequence = packed->read(machine.tracer);
    const std::int64_t length = machine.integer(sequence.length(), ~index);
    constexpr std::int64_t steps_per_item = 200;
    machine.spend(std::min<std::int64_t>(length, INT32_MAX) * steps_per_item);
    Values items;
    for (std::int64_t i = 0; i < length; ++i)
      items.push_back(packed->are_numbers ? machine.tracer.number(sequence.at(i)) : Value(sequence.at(i)));
    set_parts(value, std::move(items));
  }
  return *value.as<List>()->items;
}

Values Operands::items(std::size_t index) const {
  const Values& all = (*this)[index].is<Tuple>() ? *(*this)[index].items() : list(index);
  for (const Value& item : all) machine.spend_on(item);
  return all;
}

bool is_defined(std::string_view name) {
  const std::array tables{language_builtins(), list_builtins(), dict_builtins(), string_builtins()};
  return is_supported(name) ||
         std::ranges::any_of(tables, [&](auto table) { return find_in(table, name) != nullptr; });
}

Value call_named(Machine& machine, std::string_view name, Arguments arguments) {
  Values& positional = arguments.positional;
  if (name == "aten::mul" && positional.size() == 2 && positional[1].is<List>())
    std::swap(positional[0], positional[1]);
  const Operands in(machine, positional);
  if (const Builtin* builtin = find_builtin(name, in)) {
    for (auto& [keyword, value] : arguments.keywords) positional.push_back(std::move(value));
    if (builtin->effect == Builtin::Effect::changes_first) machine.aliases.note_write(machine.keep(in[0]));
    return machine.keep(builtin->function(in));
  }
  prepare_for_operator(in, positional);
  const auto out = std::ranges::find(arguments.keywords, "out", &std::pair<std::string, Value>::first);
  const Value written = out != arguments.keywords.end() ? out->second : writes_first(name) ? in[0] : Value();
  return written.tensor_or_pairs() != nullptr
             ? apply_in_place(machine, name, arguments, *written.tensor_or_pairs())
             : apply_or_settle(machine, name, arguments);
}

// ---- What the tables share

Value are_equal(Machine& machine, const Value& a, const Value& b) {
  machine.spend(1);
  const Nesting level = machine.nest();
  if (a.is<Dim>() && b.is<Dim>() && Machine::is_known(a) && Machine::is_known(b)) return are_identical(a, b);
  if (a.is_number() && b.is_number()) return machine.apply("aten::eq", {a, b});
  if (a.is<Tensor>() && b.is<Tensor>())
    return are_identical(a, b) ? Value(true) : machine.apply("aten::equal", {a, b});
  if (a.type_name() != b.type_name() || !has_parts(a)) return are_identical(a, b);
  const Values left = parts_of(a);
  const Values right = parts_of(b);
  if (left.size() != right.size()) return false;
  Value all = true;
  for (std::size_t i = 0; i < left.size() && !are_identical(all, false); ++i) {
    const Value same = are_equal(machine, left[i], right[i]);
    all = all.is<bool>() || are_identical(same, false) ? same : machine.apply("aten::__and__", {all, same});
  }
  return all;
}

Value equal_operands(const Operands& in) {
  const auto plain = [&](std::size_t index) {
    if (in[index].is<List>()) in.list(index);
    return in.machine.settle_text(in[index], index);
  };
  return are_equal(in.machine, plain(0), plain(1));
}

Value unequal_operands(const Operands& in) { return in.machine.apply("aten::__not__", {equal_operands(in)}); }

std::size_t checked_position(std::int64_t position, std::size_t size, std::string_view kind) {
  const auto count = static_cast<std::int64_t>(size);
  if (position < -count || position >= count) raise("IndexError", fmt::format("{} index out of range", kind));
  return position < 0 ? position + count : position;
}

std::vector<std::size_t> sliced_positions(const Operands& in, std::size_t size) {
  const auto count = static_cast<std::int64_t>(size);
  const std::int64_t step = std::clamp(in.integer(3, 1), -count - 1, count + 1);
  if (step == 0) raise("ValueError", "slice step cannot be zero");
  const std::int64_t low = step > 0 ? 0 : -1;
  const auto bound = [&](std::size_t index, bool is_low) {
    if (!in.has(index)) return is_low ? low : low + count;
    const std::int64_t given = in.integer(index);
    return std::clamp(given < 0 ? given + count : given, low, low + count);
  };
  std::vector<std::size_t> positions;
  const std::int64_t start = bound(1, step > 0);
  for (std::int64_t at = start, end = bound(2, step < 0); step > 0 ? at < end : at > end; at += step)
    positions.push_back(at);
  return positions;
}

}  // namespace stoker::torch::script
