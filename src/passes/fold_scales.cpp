#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "base/data_type.h"
#include "eval/evaluate.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/linear.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

// Weights that move further than this, in powers of two, may overflow or lose their precision.
constexpr double half_leeway = 8;
constexpr double float_leeway = 60;
// The powers of two between which the largest of some weights is at home in fp16.
constexpr double least_half_power = -12;
constexpr double greatest_half_power = 15;

/// A linear layer and what is added to it, if anything.
struct Affine {
  Edge layer, bias;
  /// By how many more powers of two its weights may grow or shrink.
  double leeway;
  bool has_halves;

  Edge value() const { return bias ? layer + bias : layer; }
};

// The furthest that any factor but 0 is from 1, in powers of two.
double reach_of(Opcode opcode, Edge scale) {
  if (!eval::is_affordable(scale)) return std::numeric_limits<double>::infinity();
  const Bytes values = eval::evaluate({scale}).front();
  double reach = 0;
  for (std::size_t at = 0; at < values.size(); at += size_of(scale->type)) {
    const double value = read_element<double>(scale->type, values.data() + at);
    if (std::isnan(value)) return std::numeric_limits<double>::infinity();
    if (value != 0 || opcode == Opcode::div) reach = std::max(reach, std::abs(std::log2(std::abs(value))));
  }
  return reach;
}

// The logarithm of the largest magnitude.
double power_of(Edge x) {
  if (!eval::is_affordable(x)) return std::numeric_limits<double>::infinity();
  const Edge magnitudes = map(Opcode::abs, {cast(reshape(x, {x->elements()}), DataType::fp32)});
  const Bytes largest = eval::evaluate({reduce(Reduction::max, magnitudes, {0})}).front();
  return std::log2(read_element<double>(DataType::fp32, largest.data()));
}

bool stays_within_halves(const Affine& affine, double reach) {
  const double power = power_of(affine.layer->operands[1]);
  return power - reach >= least_half_power && power + reach <= greatest_half_power &&
         (!affine.bias || power_of(affine.bias) + reach <= greatest_half_power);
}

std::optional<Affine> scaled(const Affine& affine, Opcode opcode, Edge scale) {
  const double reach = reach_of(opcode, scale);
  if (reach > affine.leeway || (affine.has_halves && !stays_within_halves(affine, reach)))
    return std::nullopt;
  const Edge layer = affine.layer;
  const Edge weights = layer->operands[1];
  Dims shape(weights->rank(), 1);
  (layer->is<Conv>() ? shape.front() : shape.back()) = scale->elements();

  Graph& graph = *layer->graph;
  const std::string origin = std::exchange(graph.origin, layer->origin);
  const Edge folded =
      copy_node(graph, layer, {layer->operands[0], map(opcode, {weights, reshape(scale, shape)})});
  graph.origin = origin;
  return Affine{folded, affine.bias ? map(opcode, {affine.bias, scale}) : Edge(), affine.leeway - reach,
                affine.has_halves};
}

// `affine` is the operand at `side` of the opcode.
std::optional<Affine> absorb(const Affine& affine, Opcode opcode, int side, Edge constant) {
  if (opcode == Opcode::mul || (opcode == Opcode::div && side == 0)) return scaled(affine, opcode, constant);
  if (opcode != Opcode::add && (opcode != Opcode::sub || side != 0)) return std::nullopt;
  const Edge shift = opcode == Opcode::sub ? -constant : constant;
  return Affine{affine.layer, affine.bias ? affine.bias + shift : shift, affine.leeway, affine.has_halves};
}

}  // namespace

GraphPtr fold_scales(const Graph& graph, const Care& care) {
  const Uses uses(graph);
  // By the id of each old node that nothing else needs.
  std::unordered_map<int, Affine> affines;
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& operands) -> Edge {
    std::optional<Affine> affine;
    if (care.keeps(*old) && old->is<Map>()) return {};
    if (is_linear_layer(old)) {
      const bool has_halves = care.narrows_weights || is_half(old->type);
      affine =
          Affine{copy_node(copy, old, operands), {}, has_halves ? half_leeway : float_leeway, has_halves};
    }
    for (int side = 0; side < 2 && !affine && old->is<Map>() && operands.size() == 2; ++side) {
      const auto before = affines.find(old->operands[side]->id);
      if (before != affines.end() && is_per_channel(operands[1 - side], before->second.layer)) {
        affine = absorb(before->second, old->as<Map>()->opcode, side, operands[1 - side]);
      }
    }
    if (!affine) return {};
    if (uses.only_user(old)) affines.emplace(old->id, *affine);
    return affine->value();
  });
}

}  // namespace stoker::passes
