#include "codegen/cuda/device_function.h"

#include <algorithm>
#include <bit>

#include "codegen/cuda/legalize.h"

namespace stoker::codegen::cuda {

using shape::Operation;

DeviceFunction::DeviceFunction(KernelSource& source, int lanes)
    : source_(source), lanes_(lanes), lane_(index_symbol(0, "l", lanes)) {
  if (lanes > 1) symbol_values_[lane_.symbol()->id] = {"Index(l)", true};
}

// ---- Indices

Dim DeviceFunction::parameter(const Dim& extent) {
  return as_index({fmt::format("i{}", parameters_++)}, extent);
}

Dim DeviceFunction::as_index(const Value& value, const Dim& extent) {
  source_.cover(extent);
  Dim index = index_symbol(symbols_++, value.text, extent);
  if (index.symbol()) symbol_values_[index.symbol()->id] = value;
  return index;
}

Dim DeviceFunction::lanes_along(const Dim& extent, Guard& guard) {
  Dim index = parameter(ceil_div(extent, Dim(lanes_))) * lanes_ + lane_;
  if (!shape::is_multiple(extent, lanes_)) guard.push_back(shape::less(index, extent));
  return index;
}

Dim DeviceFunction::confine(const Dim& index, const Dim& end, Guard& guard) {
  // Where a vector is wholly inside or outside, the test is the same for all its lanes.
  const bool is_by_vector = varies(index) && !varies(index / lanes_) && shape::is_multiple(end, lanes_);
  const Dim unit = is_by_vector ? lanes_ : 1;
  const std::size_t before = guard.size();
  for (const Dim& condition : {shape::less_equal(0, index / unit), shape::less(index / unit, end / unit)}) {
    if (condition != 1) guard.push_back(condition);
  }
  if (guard.size() == before || !has_index(index)) return index;
  return as_index(compute("Index", value_of(index / unit)), end / unit) * unit + index % unit;
}

bool DeviceFunction::varies(const Dim& dim) const {
  return any_symbol(
      dim, [&](const shape::Symbol& symbol) { return symbol.extent && symbol_values_.at(symbol.id).varies; });
}

Value DeviceFunction::operation_of(const shape::Atom& atom) {
  const Value left = value_of(atom.left);
  const Value right = value_of(atom.right);
  const bool is_unsigned = atom.left.bounds().min >= 0 && atom.right.bounds().min >= 0;
  const auto with = [&](std::string_view format) {
    return Value{fmt::format(fmt::runtime(format), left.text, right.text), left.varies || right.varies};
  };
  const bool is_division = atom.operation == Operation::floor_div || atom.operation == Operation::mod;
  if (is_division && is_unsigned && !atom.right.is_constant() && !has_index(atom.right)) {
    return {fmt::format("Divisor{{{}, {}}}.{}({})", right.text, source_.reciprocal(atom.right),
                        atom.operation == Operation::mod ? "remainder" : "quotient", left.text),
            left.varies};
  }
  switch (atom.operation) {
    case Operation::floor_div:
      return with(is_unsigned ? "Unsigned({}) / Unsigned({})" : "floor_div<Index>({}, {})");
    case Operation::mod:
      return with(is_unsigned ? "Unsigned({}) % Unsigned({})" : "floor_mod<Index>({}, {})");
    case Operation::min: return with("op::min<Index>({}, {})");
    case Operation::max: return with("op::max<Index>({}, {})");
    case Operation::less: return with("{} < {}");
    default: return with("{} == {}");
  }
}

Value DeviceFunction::value_of(const std::shared_ptr<const shape::Atom>& atom) {
  const Dim dim(atom);
  if (!has_index(dim)) return {source_.integer(dim)};
  if (atom->symbol) return symbol_values_.at(atom->symbol->id);
  if (const auto found = atom_values_.find(dim); found != atom_values_.end()) return found->second;
  return atom_values_[dim] = compute("Index", operation_of(*atom));
}

Value DeviceFunction::value_of(const Dim& dim) {
  if (!has_index(dim)) return {source_.integer(dim)};
  source_.cover(dim);
  Value sum;
  std::vector<std::string> terms;
  for (const shape::Term& term : dim.terms()) {
    std::vector<std::string> factors;
    for (const auto& factor : term.factors) {
      const Value value = value_of(factor);
      factors.push_back(value.text);
      sum.varies |= value.varies;
    }
    if (term.coefficient != 1) factors.push_back(std::to_string(term.coefficient));
    terms.push_back(fmt::format("{}", fmt::join(factors, " * ")));
  }
  if (dim.constant_term() != 0) terms.push_back(std::to_string(dim.constant_term()));
  sum.text = dim.atom() ? terms[0] : fmt::format("({})", fmt::join(terms, " + "));
  return sum;
}

Value DeviceFunction::all_of(const Guard& guard) {
  Value all{"true"};
  for (const Dim& condition : guard) {
    const Value value = value_of(condition);
    all = {all.text == "true" ? value.text : fmt::format("({} && {})", all.text, value.text),
           all.varies || value.varies};
  }
  return all;
}

// ---- Statements

std::string DeviceFunction::for_each_lane(const Value& statement) const {
  return statement.varies ? fmt::format("UNROLLED(l, {}) {}", lanes_, statement.text) : statement.text;
}

Value DeviceFunction::compute(std::string_view type, const Value& expression) {
  const std::string name = next_name();
  if (!expression.varies) {
    statements_.push_back({fmt::format("const {} {} = {};", type, name, expression.text)});
    return {name};
  }
  statements_.push_back({fmt::format("Vec<{0}, {1}> {2}; UNROLLED(l, {1}) {2}[l] = {3};", type, lanes_, name,
                                     expression.text)});
  return {name + "[l]", true};
}

void DeviceFunction::add_effect(const Value& statement) {
  statements_.push_back({.text = for_each_lane(statement), .has_effect = true});
}

Dim DeviceFunction::first_lane(const Dim& dim) const { return dim - lane_; }

bool DeviceFunction::is_one_access(DataType type, const Dim& offset, const Guard& guard) const {
  const std::size_t bytes = lanes_ * size_of(type);
  return lanes_ > 1 && (std::has_single_bit(bytes) || bytes % chunk_bytes == 0) &&
         !varies(first_lane(offset)) &&
         shape::is_multiple(first_lane(offset), std::min<std::int64_t>(lanes_, chunk_elements(type))) &&
         std::ranges::none_of(guard, [&](const Dim& condition) { return varies(condition); });
}

Value DeviceFunction::load(Place place, Reading reading, const Dim& offset, const Guard& guard) {
  const std::string pointer = source_.read(place, reading == Reading::sparse);
  const bool is_weight = reading == Reading::channel_weights;
  const bool is_vector = is_one_access(place.type, offset, guard);
  const int width = is_vector ? lanes_ : 1;
  const Value index = value_of(is_vector ? first_lane(offset) : offset);
  const Value condition = all_of(guard);
  const std::string access =
      guard.empty() ? fmt::format("load<{}, {}>({} + {})", width, is_weight, pointer, index.text)
                    : fmt::format("load_if<{}>({}, {} + {})", width, condition.text, pointer, index.text);
  const std::string name = next_name();
  const std::string packed = fmt::format("Packed<{}, {}>", memory_type(place.type), width);
  if (!index.varies && !condition.varies) {
    statements_.push_back(
        {fmt::format("const {} {} = {};", packed, name, access), packed, name, false, is_weight});
    return {name + (is_vector ? "[l]" : "[0]"), is_vector};
  }
  has_scattered_loads_ = true;
  const std::string each = fmt::format("Vec<{}, {}>", packed, lanes_);
  statements_.push_back({fmt::format("{0} {1}; UNROLLED(l, {2}) {1}[l] = {3};", each, name, lanes_, access),
                         each, name, false, is_weight});
  return {name + "[l][0]", true};
}

// Gives the name of a Vec.
std::string DeviceFunction::vector_of(std::string_view type, const Value& value) {
  const std::string lane = compute(type, {value.text, true}).text;
  return lane.substr(0, lane.find('['));
}

void DeviceFunction::store(Place place, const Dim& offset, const Value& value, const Guard& guard) {
  const std::string pointer = source_.write(place);
  const std::string condition = fmt::format("{}{}", is_epilogue_ ? "is_wanted && " : "", all_of(guard).text);
  if (is_one_access(place.type, offset, guard)) {
    add_effect({fmt::format("store_if({}, {} + {}, {});", condition, pointer,
                            value_of(first_lane(offset)).text, vector_of(register_type(place.type), value))});
  } else {
    add_effect({fmt::format("if ({}) store_one({} + {}, {});", condition, pointer, value_of(offset).text,
                            value.text),
                lanes_ > 1});
  }
}

bool DeviceFunction::store_ragged(Place place, const Dim& offset, const Value& value, const Dim& column,
                                  const Dim& width) {
  const auto is_in_column = [&](const shape::Symbol& symbol) {
    return any_symbol(column, [&](const shape::Symbol& own) { return own.id == symbol.id; });
  };
  if (any_symbol(offset - column, is_in_column)) return false;
  add_effect({fmt::format("store_ragged<Problem>({}, {}, is_wanted ? {} : 0, {});", source_.write(place),
                          value_of(first_lane(offset)).text, value_of(width - first_lane(column)).text,
                          vector_of(register_type(place.type), value))});
  return true;
}

// ---- Definitions

std::string DeviceFunction::parameter_list() const {
  std::vector<std::string> parameters;
  for (int i = 0; i < parameters_; ++i) parameters.push_back(fmt::format("Index i{}", i));
  return fmt::format("{}", fmt::join(parameters, ", "));
}

void DeviceFunction::define(std::string_view type, std::string_view name, const std::string& result) {
  std::string body;
  for (const Statement& statement : statements_) body += fmt::format("    {}\n", statement.text);
  source_.add_member(fmt::format("  DEVICE {} {}({}) const {{\n{}    return {};\n  }}\n", type, name,
                                 parameter_list(), body, result));
}

void DeviceFunction::define_vector(std::string_view type, std::string_view name, const Value& result) {
  define(fmt::format("Vec<{}, {}>", type, lanes_), name, vector_of(type, result));
}

Value DeviceFunction::begin_epilogue() {
  is_epilogue_ = true;
  return {lanes_ > 1 ? "sums[l]" : "sums[0]", lanes_ > 1};
}

// Both functions have all the arithmetic. The compiler drops from each what it does not need.
void DeviceFunction::define_epilogue(std::string_view sum_type, bool fetches_weights) {
  std::string fields;
  std::string fetch;
  std::string finish;
  std::vector<std::string> loaded;
  for (const Statement& statement : statements_) {
    const bool is_left = statement.loads_weights && !fetches_weights && !has_lookups_;
    if (is_left) {
      fetch += fmt::format("    const {} {}{{}};\n", statement.loaded_type, statement.loaded_name);
    } else if (!statement.has_effect)
      fetch += fmt::format("    {}\n", statement.text);
    if (statement.loaded_name.empty() || is_left) {
      finish += fmt::format("    {}\n", statement.text);
      continue;
    }
    fields += fmt::format(" {} {};", statement.loaded_type, loaded.emplace_back(statement.loaded_name));
    finish += fmt::format("    const auto& {0} = operands.{0};\n", statement.loaded_name);
  }
  source_.add_member(fmt::format(R"(  struct Operands {{{0} }};
  DEVICE Operands fetch({1}) const {{
    const Vec<{2}, {3}> sums{{}};
{4}    return {{{5}}};
  }}
  DEVICE void finish({1}, const Operands& operands, const Vec<{2}, {3}>& sums, bool is_wanted = true) const {{
{6}  }}
)",
                                 fields, parameter_list(), sum_type, lanes_, fetch, fmt::join(loaded, ", "),
                                 finish));
}

}  // namespace stoker::codegen::cuda
