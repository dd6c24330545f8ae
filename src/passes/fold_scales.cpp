#include <unordered_map>
#include <utility>

#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/linear.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

/// A linear layer and what is added to it, if anything.
struct Affine {
  Edge layer, bias;

  Edge value() const { return bias ? layer + bias : layer; }
};

Affine scaled(const Affine& affine, Opcode opcode, Edge scale) {
  const Edge layer = affine.layer;
  const Edge weights = layer->operands[1];
  Dims shape(weights->rank(), 1);
  (layer->is<Conv>() ? shape.front() : shape.back()) = scale->elements();

  Graph& graph = *layer->graph;
  const std::string origin = std::exchange(graph.origin, layer->origin);
  const Edge folded =
      copy_node(graph, layer, {layer->operands[0], map(opcode, {weights, reshape(scale, shape)})});
  graph.origin = origin;
  return {folded, affine.bias ? map(opcode, {affine.bias, scale}) : Edge()};
}

// `affine` is the operand at `side` of the opcode.
std::optional<Affine> absorb(const Affine& affine, Opcode opcode, int side, Edge constant) {
  if (opcode == Opcode::mul || (opcode == Opcode::div && side == 0)) return scaled(affine, opcode, constant);
  if (opcode != Opcode::add && (opcode != Opcode::sub || side != 0)) return std::nullopt;
  const Edge shift = opcode == Opcode::sub ? -constant : constant;
  return Affine{affine.layer, affine.bias ? affine.bias + shift : shift};
}

}  // namespace

GraphPtr fold_scales(const Graph& graph) {
  const Uses uses(graph);
  // By the id of each old node that nothing else needs.
  std::unordered_map<int, Affine> affines;
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& operands) -> Edge {
    std::optional<Affine> affine;
    if (is_linear_layer(old)) affine = Affine{copy_node(copy, old, operands)};
    for (int side = 0; side < 2 && !affine && old->is<Map>() && operands.size() == 2; ++side) {
      const auto before = affines.find(old->operands[side]->id);
      if (before != affines.end() && is_per_channel(operands[1 - side], before->second.layer)) {
        affine = absorb(before->second, old->as<Map>()->opcode, side, operands[1 - side]);
      }
    }
    if (!affine) return {};
    if (uses.is_used_once(old)) affines.emplace(old->id, *affine);
    return affine->value();
  });
}

}  // namespace stoker::passes
