#include "import/torch/script/objects.h"

#include <algorithm>
#include <bit>

#include "base/overloaded.h"

namespace stoker::torch::script {
namespace {

const Dict* entries_of(const Value& value) {
  const auto* instance = object_as<Instance>(value);
  return instance != nullptr ? &instance->attributes : value.as<Dict>();
}

}  // namespace

Value* Instance::find(std::string_view name) const {
  for (auto& [key, value] : *attributes.items) {
    if (*key.as<std::string>() == name) return &value;
  }
  return nullptr;
}

void Instance::set(const std::string& name, Value value) const {
  if (Value* present = find(name)) {
    *present = std::move(value);
  } else {
    attributes.items->emplace_back(name, std::move(value));
  }
}

const PackedItems* packed_items(const Value& list) {
  return list.is<List>() && list.items()->size() == 1 ? object_as<PackedItems>(list.items()->front())
                                                      : nullptr;
}

bool has_parts(const Value& value) {
  return value.is<Tuple, List, ComplexTensor>() || entries_of(value) != nullptr;
}

Values parts_of(const Value& whole) {
  if (const Values* items = whole.items()) return *items;
  if (const auto* complex = whole.as<ComplexTensor>()) return {complex->pairs};
  Values parts;
  for (const auto& [key, value] : *entries_of(whole)->items) parts.insert(parts.end(), {key, value});
  return parts;
}

Value with_parts(const Value& whole, Values parts) {
  if (whole.is<Tuple>()) return Tuple{std::move(parts)};
  if (const auto* complex = whole.as<ComplexTensor>())
    return ComplexTensor{*parts.front().as<Tensor>(), complex->is_conjugate};
  Value copy = whole.is<List>()   ? List()
               : whole.is<Dict>() ? Dict()
                                  : make_object<Instance>(whole.type_name());
  set_parts(copy, std::move(parts));
  return copy;
}

void set_parts(const Value& whole, Values parts) {
  if (const auto* list = whole.as<List>()) return list->items->swap(parts);
  Dict::Items entries;
  for (std::size_t i = 0; i < parts.size(); i += 2)
    entries.emplace_back(std::move(parts[i]), std::move(parts[i + 1]));
  entries_of(whole)->items->swap(entries);
}

Identity identity_of(const Value& value) {
  if (const auto* tensor = value.as<Tensor>()) return tensor->storage();
  if (const auto* list = value.as<List>()) return list->items;
  return entries_of(value) != nullptr ? entries_of(value)->items : nullptr;
}

bool are_identical(const Value& a, const Value& b) {
  if (a.variant.index() != b.variant.index()) return false;
  return std::visit(
      Overloaded{[](const None&) { return true; }, [](const AnyDevice&) { return true; },
                 [&](double x) {
                   return std::bit_cast<std::uint64_t>(x) == std::bit_cast<std::uint64_t>(*b.as<double>());
                 },
                 [&](const Scalar& x) { return x.edge == b.as<Scalar>()->edge; },
                 [&](const Tuple& x) { return std::ranges::equal(x.items, *b.items(), are_identical); },
                 [&](const List& x) { return x.items == b.as<List>()->items; },
                 [&](const Dict& x) { return x.items == b.as<Dict>()->items; },
                 [&]<class Kind>(const Kind& x) { return x == *b.as<Kind>(); }},
      a.variant);
}

}  // namespace stoker::torch::script
