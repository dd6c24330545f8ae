#include "ir/composite.h"

#include <limits>

#include "base/data_type.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/print.h"
#include "scalar/masking.h"

namespace stoker::ir {
namespace {

constexpr double minus_infinity = -std::numeric_limits<double>::infinity();

Edge widen(Edge x) { return is_half(x->type) ? cast(x, DataType::fp32) : x; }

Edge softmax_body(Edge x, const Softmax& op) {
  const Edge shifted = x - reduce(Reduction::max, x, {op.axis});
  const Edge powers = map(Opcode::exp, {shifted});
  const Edge total = reduce(Reduction::sum, powers, {op.axis});
  return op.gives_logarithm ? shifted - map(Opcode::log, {total}) : powers / total;
}

Edge normalize_body(Edge x, const Normalize& op) {
  if (op.center) x = x - mean(x, {op.axis});
  return x / map(Opcode::sqrt, {mean(x * x, {op.axis}) + op.epsilon});
}

Edge attention_body(const Node& node, const Attention& op) {
  Graph& graph = *node.graph;
  const Edge q = widen(node.operands[0]);
  const Edge k = cast(node.operands[1], q->type);
  const Edge v = cast(node.operands[2], q->type);
  const Dim &batch = q->shape[0], &heads = q->shape[1], &queries = q->shape[2];
  const Dim &groups = k->shape[1], &keys = k->shape[2];

  // The heads of a group share their keys, so they multiply as one tall matrix.
  const auto by_group = [&](Edge x) {
    return reshape(x, {batch, groups, heads / groups * queries, x->shape[3]});
  };
  Edge scores =
      reshape(matmul(by_group(q), transpose(k, {0, 1, 3, 2})), {batch, heads, queries, keys}) * op.scale;
  if (node.operands.size() > 3) {
    const Edge bias = cast(node.operands[3], q->type);
    scores =
        select(map(Opcode::less_equal, {bias, number_like(bias, scalar::hiding_bias)}), bias, scores + bias);
  }
  const Edge hidden = number_like(scores, minus_infinity);
  if (op.causal) {
    const Edge is_seen =
        map(Opcode::less_equal, {iota(graph, keys), reshape(iota(graph, queries), {queries, 1})});
    scores = select(is_seen, scores, hidden);
  }
  const Edge is_blind = map(Opcode::equal, {reduce(Reduction::max, scores, {3}), hidden});
  const Edge weights = select(is_blind, number_like(scores, 0), softmax_body(scores, {3}));
  return reshape(matmul(by_group(weights), v), node.shape);
}

Edge body(const Node& node) {
  if (const auto* op = node.as<Softmax>()) return softmax_body(widen(node.operands[0]), *op);
  if (const auto* op = node.as<Normalize>()) return normalize_body(widen(node.operands[0]), *op);
  if (const auto* op = node.as<Attention>()) return attention_body(node, *op);
  fail(ErrorCode::internal, "{} is no composite", kind_name(node.op));
}

}  // namespace

Edge expand(Edge composite) { return cast(body(*composite), composite->type); }

}  // namespace stoker::ir
