#include <algorithm>

#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/match.h"
#include "passes/passes.h"
#include "scalar/masking.h"

namespace stoker::passes {
namespace {

using namespace ir;

constexpr int max_depth = 8;

/// scale * q k' + bias, with the keys still transposed.
struct Scores {
  Edge product;
  double scale = 1;
  /// Fits `shape`, in which it was added.
  Edge bias;
  Dims shape;
};

bool regroups_batch(Edge x) {
  if (!x->is<Reshape>() || x->rank() < 2) return false;
  const Dims& from = x->operands[0]->shape;
  return from.size() >= 2 && std::equal(from.end() - 2, from.end(), x->shape.end() - 2);
}

// Looks through casts, and reshapes that keep each matrix whole.
Edge skip_relabelling(Edge x) {
  for (x = skip_casts(x); regroups_batch(x);) x = skip_casts(x->operands[0]);
  return x;
}

std::optional<Scores> with_bias(std::optional<Scores> scores, Edge bias, const Dims& shape) {
  if (!scores || (scores->bias && scores->shape != shape)) return std::nullopt;
  bias = cast(bias, DataType::fp32);
  return Scores{scores->product, scores->scale, scores->bias ? scores->bias + bias : bias, shape};
}

std::optional<Scores> match_scores(Edge x, int depth) {
  if (depth == 0) return std::nullopt;
  x = skip_relabelling(x);
  if (x->is<MatMul>()) return Scores{x, 1, {}, x->shape};
  const auto match_operand = [&](Edge operand) {
    return operand->shape == x->shape ? match_scores(operand, depth - 1) : std::nullopt;
  };

  if (const auto [scale, operand] = as_scaled(x); operand != x) {
    std::optional<Scores> scores = match_operand(operand);
    if (!scores || scores->bias) return std::nullopt;
    scores->scale *= scale;
    return scores;
  }
  for (const int side : {0, 1}) {
    if (x->is_map(Opcode::add)) {
      if (auto scores = with_bias(match_operand(x->operands[side]), x->operands[1 - side], x->shape))
        return scores;
    }
    if (x->is_map(Opcode::select) &&
        uniform_value(x->operands[2 - side]).value_or(0) <= scalar::hiding_bias) {
      const std::optional<Scores> scores = match_operand(x->operands[1 + side]);
      if (!scores || scores->bias) return std::nullopt;
      Edges mask{x->operands[0], number_like(x, 0), number_like(x, 0)};
      mask[2 - side] = number_like(x, *uniform_value(x->operands[2 - side]));
      return with_bias(scores, map(Opcode::select, mask), x->shape);
    }
  }
  return std::nullopt;
}

// Exporters replace the NaNs of wholly masked rows with zeros, as Attention does.
Edge skip_nan_guard(Edge x) {
  if (!x->is_map(Opcode::select)) return x;
  const bool is_negated = x->operands[0]->is_map(Opcode::bit_not);
  const Edge test = is_negated ? x->operands[0]->operands[0] : x->operands[0];
  const Edge kept = x->operands[is_negated ? 2 : 1];
  const bool is_guard = test->is_map(Opcode::equal) && test->operands == Edges{kept, kept} &&
                        uniform_value(x->operands[is_negated ? 1 : 2]) == 0;
  return is_guard ? kept : x;
}

// The operand that `x` repeats for each head of a group, or `x` itself.
Edge skip_head_repetition(Edge x) {
  if (!x->is<Reshape>() || !x->operands[0]->is<Broadcast>()) return x;
  const Edge repeated = x->operands[0];
  const Edge source = repeated->operands[0];
  if (source->rank() != 5 || repeated->shape[1] * repeated->shape[2] != x->shape[1]) return x;
  const Dim& groups = repeated->shape[1];
  const bool is_repetition = source->shape == Dims{x->shape[0], groups, 1, x->shape[2], x->shape[3]};
  return is_repetition ? reshape(source, {x->shape[0], groups, x->shape[2], x->shape[3]}) : x;
}

// Whether a cast to `type` loses nothing.
bool fits(Edge x, DataType type) {
  while (x->type != type && (x->is<Reshape, Transpose, Broadcast>() || skip_casts(x) != x))
    x = x->operands[0];
  return x->type == type;
}

Edge recover(Edge node, const Care& care) {
  const Edge weights = skip_relabelling(skip_nan_guard(skip_relabelling(node->operands[0])));
  const auto* op = weights->as<Softmax>();
  if (!op || op->gives_logarithm || op->axis != weights->rank() - 1) return {};
  const std::optional<Scores> scores = match_scores(weights->operands[0], max_depth);
  if (!scores || scores->shape.size() > 4 || scores->product->type == DataType::fp64) return {};

  Dims shape = scores->shape;
  shape.insert(shape.begin(), 4 - shape.size(), 1);
  const auto [query_scale, queries] = as_scaled(scores->product->operands[0]);
  const auto [key_scale, keys] = as_scaled(scores->product->operands[1]);
  Edges parts{queries, keys, node->operands[1]};
  const DataType type = fits(queries, node->type) && fits(keys, node->type) ? node->type : DataType::fp32;
  for (Edge& part : parts) {
    if (part->rank() < 2) return {};
    const Dims by_head{shape[0], shape[1], part->shape[part->rank() - 2], part->shape.back()};
    if (shape::product(by_head) != part->elements()) return {};
    part = cast(reshape(part, by_head), type);
  }
  if (parts[0]->shape[2] * parts[2]->shape[3] * shape[0] * shape[1] != node->elements()) return {};
  parts[1] = transpose(parts[1], {0, 1, 3, 2});
  const Edge grouped_keys = skip_head_repetition(parts[1]);
  const Edge grouped_values = skip_head_repetition(parts[2]);
  if (grouped_keys->shape[1] == grouped_values->shape[1]) parts = {parts[0], grouped_keys, grouped_values};
  // The whole is kept in fp32 if any part is.
  for (const Edge part : {weights, scores->product}) {
    if (care.keeps(*part)) node->graph->origin = part->origin;
  }
  const Attention options{scores->scale * query_scale * key_scale};
  return cast(reshape(attention(parts[0], parts[1], parts[2], scores->bias, options), node->shape),
              node->type);
}

}  // namespace

GraphPtr recover_attention(const Graph& graph, const Care& care) {
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& operands) {
    const Edge node = copy_node(copy, old, operands);
    const bool is_candidate = node->is<MatMul>() && is_float(node->type) && node->type != DataType::fp64;
    const Edge found = is_candidate ? recover(node, care) : Edge();
    return found ? found : node;
  });
}

}  // namespace stoker::passes
