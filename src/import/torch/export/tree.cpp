#include "import/torch/export/tree.h"

#include <span>

namespace stoker::torch {
namespace {

using schema::Tree;

std::string key_text(const Value& key) {
  if (const auto* index = key.as<Dim>()) return to_string(*index);
  return key.is<std::string>() ? fmt::format("'{}'", *key.as<std::string>()) : key.type_name();
}

Value assemble(const Tree& tree, std::span<const Value>& leaves) {
  if (tree.kind == Tree::Kind::leaf) {
    expect(!leaves.empty(), "the graph has fewer values than its signature");
    return std::exchange(leaves, leaves.subspan(1)).front();
  }
  Values items;
  for (const Tree& child : tree.children) items.push_back(assemble(child, leaves));
  if (tree.kind == Tree::Kind::list) return List(std::move(items));
  if (tree.kind == Tree::Kind::tuple) return Tuple{std::move(items)};
  const Dict dict;
  for (std::size_t i = 0; i < items.size(); ++i) dict.items->emplace_back(tree.keys[i], items[i]);
  return dict;
}

}  // namespace

const Value* find_entry(const Dict& dict, const Value& key) {
  for (const auto& [other, item] : *dict.items) {
    if (key_text(other) == key_text(key)) return &item;
  }
  return nullptr;
}

void flatten(const Tree& tree, const Value& value, const std::string& path, Values& leaves) {
  if (tree.kind == Tree::Kind::leaf) return leaves.push_back(value);
  const std::size_t count = tree.children.size();
  const bool wants_dict = tree.kind == Tree::Kind::dict;
  const auto* dict = value.as<Dict>();
  if (wants_dict ? dict == nullptr || dict->items->size() != count
                 : value.items() == nullptr || value.items()->size() != count)
    fail(ErrorCode::invalid_argument, "{} must be a {} of {} items", path,
         wants_dict ? "dict" : "tuple or list", count);
  for (std::size_t i = 0; i < count; ++i) {
    const std::string inner =
        fmt::format("{}[{}]", path, wants_dict ? key_text(tree.keys[i]) : std::to_string(i));
    const Value* item = wants_dict ? find_entry(*dict, tree.keys[i]) : &(*value.items())[i];
    if (item == nullptr) fail(ErrorCode::invalid_argument, "{} is missing", inner);
    flatten(tree.children[i], *item, inner, leaves);
  }
}

Value unflatten(const Tree& tree, const Values& leaves) {
  std::span<const Value> rest = leaves;
  Value value = assemble(tree, rest);
  expect(rest.empty(), "the graph has more values than its signature");
  return value;
}

}  // namespace stoker::torch
