#include <algorithm>
#include <unordered_map>

#include "eval/evaluate.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/linear.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

// Each part of the joined result then starts on a vector boundary.
constexpr int column_multiple = 8;

struct Projection {
  Edge product;
  /// Null where there is none.
  Edge bias;
  /// The product with its bias.
  Edge result;
};

// A layer with more arithmetic after it stays apart, where that can be its epilogue.
std::optional<Projection> as_projection(Edge node, const Uses& uses) {
  if (!node->is<MatMul>() || !is_linear_layer(node) ||
      !shape::is_multiple(node->shape.back(), column_multiple)) {
    return std::nullopt;
  }
  Projection projection{node, {}, node};
  if (const Edge user = uses.only_user(node); user && user->is_map(Opcode::add)) {
    projection.result = user;
    projection.bias = projection.result->operands[projection.result->operands[0] == node ? 1 : 0];
    if (!is_per_channel(projection.bias, node)) return std::nullopt;
  }
  const auto only_moves = [](Edge user) { return user->is<Reshape, Transpose, Slice>(); };
  const bool is_only_moved =
      !uses.is_output(projection.result) && std::ranges::all_of(uses.users(projection.result), only_moves);
  return is_only_moved ? std::optional(projection) : std::nullopt;
}

// Weights may come later in the graph than the first of their layers. Gives the copies by their old ids.
std::unordered_map<int, Edge> copy_weights(Graph& graph, const std::vector<Projection>& group) {
  Edges roots;
  for (const Projection& member : group) {
    roots.push_back(member.product->operands[1]);
    if (member.bias) roots.push_back(member.bias);
  }
  std::unordered_map<int, Edge> copies;
  for (const Edge old : eval::closure_of(roots)) {
    Edges operands;
    for (const Edge operand : old->operands) operands.push_back(copies.at(operand->id));
    copies[old->id] = copy_node(graph, old, operands);
  }
  return copies;
}

Edge join(Edge input, const std::vector<Projection>& group) {
  Graph& graph = *input->graph;
  const std::unordered_map<int, Edge> copies = copy_weights(graph, group);
  Edges weights;
  Edges biases;
  for (const auto& [product, bias, result] : group) {
    weights.push_back(copies.at(product->operands[1]->id));
    const Edge values = bias ? copies.at(bias->id) : number(graph, product->type, 0);
    biases.push_back(broadcast(reshape(values, {values->elements()}), {product->shape.back()}));
  }
  const Edge product = matmul(input, concat(weights, 1));
  const bool has_bias =
      std::ranges::any_of(group, [](const Projection& member) { return bool(member.bias); });
  return has_bias ? product + concat(biases, 0) : product;
}

}  // namespace

GraphPtr merge_projections(const Graph& graph, const Care& care) {
  const Uses uses(graph);
  // By the id of the input that they share.
  std::unordered_map<int, std::vector<Projection>> groups;
  for (const Node& node : graph.nodes()) {
    if (!uses.is_live(&node) || care.keeps(node)) continue;
    if (const auto projection = as_projection(&node, uses))
      groups[node.operands[0]->id].push_back(*projection);
  }

  std::unordered_map<int, Edge> replacements;
  return rewrite(graph, [&](Graph& /*copy*/, Edge old, const Edges& operands) -> Edge {
    const auto group = old->is<MatMul>() ? groups.find(old->operands[0]->id) : groups.end();
    if (group != groups.end() && group->second.size() > 1 && group->second.front().product == old) {
      const Edge joined = join(operands[0], group->second);
      Dim start = 0;
      for (const Projection& member : group->second) {
        replacements[member.result->id] = slice_axis(joined, -1, start, member.result->shape.back());
        start = start + member.result->shape.back();
      }
    }
    const auto replacement = replacements.find(old->id);
    return replacement == replacements.end() ? Edge() : replacement->second;
  });
}

}  // namespace stoker::passes
