#include "import/torch/script/crossing.h"

#include <algorithm>
#include <utility>

#include "ops/movement.h"

namespace stoker::torch::script {
namespace {

bool is_uninitialized(const Value& value) { return object_as<Uninitialized>(value) != nullptr; }

std::string describe(const Value& value) {
  const auto* tensor = value.as<Tensor>();
  if (tensor != nullptr) return fmt::format("{}{}", to_string(tensor->type()), to_string(tensor->shape()));
  return value.is<std::string>() ? fmt::format("\"{:.40}\"", *value.as<std::string>()) : value.type_name();
}

[[noreturn]] void fail_to_merge(const Value& a, const Value& b) {
  fail(ErrorCode::unsupported, "only the run can tell whether a value is {} or {}, so it takes a Module",
       describe(a), describe(b));
}

bool have_same_keys(const Value& a, const Value& b) {
  if (a.is<ComplexTensor>())
    return a.as<ComplexTensor>()->is_conjugate == b.as<ComplexTensor>()->is_conjugate;
  const Values left = parts_of(a);
  const Values right = parts_of(b);
  for (std::size_t i = 0; a.items() == nullptr && i < std::min(left.size(), right.size()); i += 2) {
    if (!are_identical(left[i], right[i])) return false;
  }
  return left.size() == right.size();
}

Edge take_first(std::span<const Edge>& edges) { return std::exchange(edges, edges.subspan(1)).front(); }

}  // namespace

Crossing::Crossing(Machine& machine, const Snapshot& outside, const Statement* site)
    : machine_(machine),
      outside_(outside),
      site_(site),
      first_inner_symbol_(machine.tracer.graph().add_symbol({}).symbol()->id) {}

bool Crossing::is_visible_outside(const Dim& dim) const {
  return !any_symbol(dim, [&](const shape::Symbol& symbol) { return symbol.id > first_inner_symbol_; });
}

// ---- Finding the pattern

bool Crossing::widen(const Values& state) {
  if (patterns_.empty()) {
    for (const Value& value : state) patterns_.push_back({value});
    return true;
  }
  bool has_changed = false;
  for (std::size_t i = 0; i < state.size(); ++i) has_changed |= widen(patterns_[i], state[i]);
  return has_changed;
}

bool Crossing::widen(Pattern& pattern, const Value& value) {
  const Nesting level = machine_.nest();
  const bool is_same = pattern.kind == Pattern::Kind::same;
  if (is_same && (are_identical(pattern.sample, value) || is_unassigned(pattern.sample))) return false;
  if (is_uninitialized(value)) return expose(pattern);
  if (is_unassigned(value) || (is_same && is_uninitialized(pattern.sample))) {
    pattern = {value};
    expose(pattern);
    return true;
  }
  if (is_same) pattern = opened(pattern.sample);
  machine_.aliases.check(value);
  const Identity source = identity_of(value);
  // A loop's body must be evaluated with all that its inputs may stand for.
  const bool is_new_source = source && pattern.sources.insert(source).second && outside_.holds(source);
  return widen_opened(pattern, value) || is_same || is_new_source;
}

bool Crossing::widen_opened(Pattern& pattern, const Value& value) {
  using enum Pattern::Kind;
  const Pattern other = opened(value);
  if (pattern.kind == same || pattern.sample.type_name() != value.type_name())
    fail_to_merge(pattern.sample, value);
  if (pattern.kind == parts && other.kind == parts && have_same_keys(pattern.sample, value)) {
    bool has_changed = false;
    for (std::size_t i = 0; i < other.parts.size(); ++i)
      has_changed |= widen(pattern.parts[i], other.parts[i].sample);
    return has_changed;
  }
  if (value.is<List>()) {
    const bool was_packed = pattern.kind == Pattern::Kind::packed;
    pattern = this->packed(std::move(pattern));
    return widen_packed(pattern, this->packed(other)) || !was_packed;
  }
  Dims& shape = pattern.type.shape;
  if (pattern.kind == parts || pattern.type.type != other.type.type ||
      shape.size() != other.type.shape.size())
    fail_to_merge(pattern.sample, value);
  std::ranges::transform(shape, other.type.shape, shape.begin(),
                         [](const Dim& a, const Dim& b) { return a == b ? a : dynamic; });
  return false;
}

bool Crossing::widen_packed(Pattern& pattern, const Pattern& other) {
  if (other.outline.empty()) return false;
  if (!pattern.outline.empty() &&
      (pattern.type.type != other.type.type || pattern.packs_numbers != other.packs_numbers))
    fail(ErrorCode::unsupported,
         "a list whose length only the run knows has items of several types, so it takes a Module");
  pattern.type.type = other.type.type;
  pattern.packs_numbers = other.packs_numbers;
  const ops::Sequence::Outline before = pattern.outline;
  pattern.outline = ops::Sequence::merge(before, other.outline);
  return pattern.outline != before;
}

// The pattern of all values like this one, to one level.
Crossing::Pattern Crossing::opened(const Value& value) {
  machine_.spend_on(value);
  machine_.aliases.check(value);
  Pattern pattern{value};
  if (const Identity source = identity_of(value)) pattern.sources.insert(source);
  if (const auto* tensor = value.as<Tensor>()) {
    pattern.kind = Pattern::Kind::tensor;
    pattern.type = {tensor->type(), tensor->shape()};
    std::ranges::replace_if(
        pattern.type.shape, [&](const Dim& dim) { return !is_visible_outside(dim); }, dynamic);
  } else if (value.is_number()) {
    pattern.kind = Pattern::Kind::number;
    pattern.type.type = type_of_number(value);
  } else if (const PackedItems* items = packed_items(value)) {
    pattern.kind = Pattern::Kind::packed;
    pattern.type.type = items->data->type;
    pattern.outline = items->outline;
    pattern.packs_numbers = items->are_numbers;
  } else if (has_parts(value)) {
    pattern.kind = Pattern::Kind::parts;
    // The value itself may change later.
    pattern.sample = with_parts(value, parts_of(value));
    for (Value& part : parts_of(value)) pattern.parts.push_back({std::move(part)});
    machine_.spend(std::ssize(pattern.parts));
  }
  return pattern;
}

Crossing::Pattern Crossing::packed(Pattern list) {
  using enum Pattern::Kind;
  list.kind = Pattern::Kind::packed;
  for (Pattern& item : std::exchange(list.parts, {})) {
    if (item.kind == same) item = opened(item.sample);
    if (item.kind != tensor && item.kind != number)
      fail(ErrorCode::unsupported, "only the run knows the length of a list of {}, so it takes a Module",
           item.sample.type_name());
    Shape& shape = item.outline.emplace_back();
    for (const Dim& dim : item.type.shape) shape.push_back(dim.is_constant() ? dim.value() : dynamic);
    item.packs_numbers = item.kind == number;
    widen_packed(list, item);
  }
  return list;
}

// Opens whatever may have been made inside the region.
bool Crossing::expose(Pattern& pattern) {
  const Nesting level = machine_.nest();
  const Value& sample = pattern.sample;
  bool has_changed = false;
  if (pattern.kind == Pattern::Kind::same) {
    if (object_as<PendingText>(sample) != nullptr) fail_to_merge(sample, Value());
    has_changed = sample.is<Tensor, Scalar>() ||
                  (sample.is<Dim>() && !is_visible_outside(*sample.as<Dim>())) ||
                  (has_parts(sample) && !outside_.holds(identity_of(sample)));
    if (has_changed) pattern = opened(sample);
  }
  for (Pattern& part : pattern.parts) has_changed |= expose(part);
  return has_changed;
}

// ---- Using it

Edges Crossing::take_apart(const Values& state) const {
  Edges edges;
  for (std::size_t i = 0; i < state.size(); ++i) take_apart(patterns_[i], state[i], edges);
  return edges;
}

void Crossing::take_apart(const Pattern& pattern, const Value& value, Edges& edges) const {
  Tracer& tracer = machine_.tracer;
  if (pattern.kind == Pattern::Kind::parts) {
    const Values parts = is_uninitialized(value) ? Values(pattern.parts.size(), value) : parts_of(value);
    for (std::size_t i = 0; i < parts.size(); ++i) take_apart(pattern.parts[i], parts[i], edges);
  } else if (pattern.kind == Pattern::Kind::packed) {
    const ops::Sequence items = sequence_of(pattern, value);
    edges.insert(edges.end(), {items.data(), items.shapes()});
  } else if (pattern.kind != Pattern::Kind::same) {
    Dims shape = pattern.type.shape;
    std::ranges::replace(shape, Dim(dynamic), 0);
    edges.push_back(is_uninitialized(value) ? ops::zeros(tracer.graph(), pattern.type.type, shape)
                                            : tracer.edge_of(value));
  }
}

ops::Sequence Crossing::sequence_of(const Pattern& pattern, const Value& list) const {
  if (const PackedItems* items = packed_items(list)) return items->read(machine_.tracer);
  Edges items;
  for (const Value& item : is_uninitialized(list) ? Values() : *list.items())
    items.push_back(machine_.tracer.edge_of(item));
  return {machine_.tracer.graph(), pattern.type.type, std::move(items)};
}

Values Crossing::assemble(const Edges& edges) const {
  std::span<const Edge> rest = edges;
  Values state;
  for (const Pattern& pattern : patterns_) state.push_back(assemble(pattern, rest));
  return state;
}

Value Crossing::assemble(const Pattern& pattern, std::span<const Edge>& edges) const {
  Value value;
  switch (pattern.kind) {
    case Pattern::Kind::same: return pattern.sample;
    case Pattern::Kind::number: return machine_.tracer.number(take_first(edges));
    case Pattern::Kind::tensor: value = take_first(edges); break;
    case Pattern::Kind::packed: {
      const ops::Sequence items{take_first(edges), take_first(edges), pattern.outline};
      value = List({make_object<PackedItems>(items, pattern.packs_numbers)});
      break;
    }
    case Pattern::Kind::parts: {
      Values parts;
      for (const Pattern& part : pattern.parts) parts.push_back(assemble(part, edges));
      value = with_parts(pattern.sample, std::move(parts));
    }
  }
  for (const Identity& source : pattern.sources) machine_.aliases.join(identity_of(value), source, site_);
  return machine_.keep(std::move(value));
}

}  // namespace stoker::torch::script
