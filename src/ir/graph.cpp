#include "ir/graph.h"

#include <algorithm>

#include "base/hash.h"
#include "ir/simplify.h"
#include "ir/verify.h"

namespace stoker::ir {
namespace {

// Larger constants are told apart by address, so that adding one does not read it.
constexpr std::size_t max_compared_bytes = 1024;

std::uint64_t hash_of(const Node& node) {
  std::uint64_t hash = hash_combine(node.op.index(), static_cast<int>(node.type));
  const auto add_dims = [&](const Dims& dims) {
    for (const Dim& dim : dims) hash = hash_combine(hash, dim.hash());
  };
  for (const Edge operand : node.operands) hash = hash_combine(hash, operand->id);
  add_dims(node.shape);
  if (const auto* input = node.as<Input>()) hash = hash_combine(hash, input->index);
  if (const auto* result = node.as<Result>()) hash = hash_combine(hash, result->index);
  if (const auto* value = node.as<DimValue>()) add_dims(value->elements);
  if (const auto* slice = node.as<Slice>()) add_dims(slice->starts);
  if (const auto* constant = node.as<Constant>()) {
    const Bytes& bytes = constant->bytes;
    hash = hash_combine(hash, bytes.size() <= max_compared_bytes
                                  ? hash_bytes(bytes.view())
                                  : reinterpret_cast<std::uintptr_t>(bytes.data()));
  }
  return hash;
}

bool has_fixed_attributes(const Node& node) {
  const auto are_fixed = [](const Dims& dims) { return std::ranges::all_of(dims, &Dim::is_constant); };
  return are_fixed(node.shape) && (!node.is<Slice>() || are_fixed(node.as<Slice>()->starts)) &&
         (!node.is<Pad>() || are_fixed(node.as<Pad>()->before));
}

}  // namespace

bool Constant::operator==(const Constant& other) const {
  if (bytes.size() != other.bytes.size()) return false;
  return bytes.size() <= max_compared_bytes ? std::ranges::equal(bytes.view(), other.bytes.view())
                                            : bytes.data() == other.bytes.data();
}

Graph::Graph() : symbol_count_(std::make_shared<int>(0)) {}

std::shared_ptr<Graph> Graph::create_related() const {
  auto graph = std::make_shared<Graph>();
  graph->symbol_count_ = symbol_count_;
  return graph;
}

Dim Graph::add_symbol(std::string name, shape::Bounds bounds, std::int64_t optimum) {
  return Dim(shape::Symbol{(*symbol_count_)++, std::move(name), bounds,
                           std::max(bounds.min, std::min(optimum, bounds.max))});
}

Edge Graph::add_input(std::string name, TensorType type) {
  const Edge edge = add(Input{static_cast<int>(inputs_.size())}, {}, std::move(type));
  inputs_.push_back({std::move(name), edge});
  return edge;
}

void Graph::add_output(std::string name, Edge edge) {
  verify_membership(*this, edge);
  outputs_.push_back({std::move(name), edge});
}

Edge Graph::add(Op op, Edges operands, TensorType type) {
  Node node{this, -1, std::move(op), std::move(operands), type.type, std::move(type.shape), origin};
  verify(node);
  if (const Edge simpler = simplify(node)) return simpler;

  const std::uint64_t hash = hash_of(node);
  for (auto [entry, end] = nodes_by_hash_.equal_range(hash); entry != end; ++entry) {
    const Node& twin = *entry->second;
    if (twin.operands == node.operands && twin.type == node.type && twin.shape == node.shape &&
        twin.op == node.op) {
      return &twin;
    }
  }
  node.is_fixed = !node.is<Input, DimValue>() && !node.is_for_host() && has_fixed_attributes(node) &&
                  std::ranges::all_of(node.operands, [](Edge operand) { return operand->is_fixed; });
  node.id = static_cast<int>(nodes_.size());
  const Node& added = nodes_.emplace_back(std::move(node));
  nodes_by_hash_.emplace(hash, &added);
  return &added;
}

}  // namespace stoker::ir
