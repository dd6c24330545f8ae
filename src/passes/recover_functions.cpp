#include <algorithm>
#include <numbers>

#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/match.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

// The x of `x + 0.044715 * x^3`.
Edge match_gelu_cubic(Edge sum) {
  if (!sum->is_map(Opcode::add)) return {};
  for (const int side : {0, 1}) {
    const Edge x = sum->operands[side];
    const Product cubic = as_product(sum->operands[1 - side]);
    if (is_close(cubic.scale, 0.044715, x->type) && cubic.factors == Edges{x, x, x} && cubic.divisors.empty())
      return x;
  }
  return {};
}

// 0.5 * x * (1 + erf(x / sqrt 2)), or the same with tanh.
Edge recover_gelu(const Product& product) {
  if (product.scale != 0.5 || product.factors.size() != 2 || !product.divisors.empty()) return {};
  for (const int side : {0, 1}) {
    const Edge x = product.factors[side];
    const auto [shift, curve] = as_shifted(product.factors[1 - side]);
    if (shift != 1 || !(curve->is_map(Opcode::erf) || curve->is_map(Opcode::tanh))) continue;
    const auto [scale, argument] = as_scaled(curve->operands[0]);
    if (curve->is_map(Opcode::erf) && argument == x && is_close(scale, std::numbers::sqrt2 / 2, x->type)) {
      return map(Opcode::gelu, {x});
    }
    if (curve->is_map(Opcode::tanh) && match_gelu_cubic(argument) == x &&
        is_close(scale, std::numbers::sqrt2 * std::numbers::inv_sqrtpi, x->type)) {
      return map(Opcode::gelu_tanh, {x});
    }
  }
  return {};
}

struct AlongAxis {
  Edge operand;
  int axis = 0;
};

AlongAxis match_reduce(Edge x, Reduction reduction) {
  const auto* op = x->as<Reduce>();
  return op && op->reduction == reduction && op->axes.size() == 1 ? AlongAxis{x->operands[0], op->axes[0]}
                                                                  : AlongAxis();
}

AlongAxis match_mean(Edge x) {
  const auto [scale, total] = as_scaled(skip_casts(x));
  const auto [operand, axis] = match_reduce(total, Reduction::sum);
  const bool is_mean = operand && operand->shape[axis].is_constant() &&
                       is_close(scale * static_cast<double>(operand->shape[axis].value()), 1, DataType::fp32);
  return is_mean ? AlongAxis{skip_casts(operand), axis} : AlongAxis();
}

// exp(x - max(x)) / sum(the same)
Edge recover_softmax(Edge powers, Edge total) {
  const auto [summed, axis] = match_reduce(total, Reduction::sum);
  if (summed != powers || !powers->is_map(Opcode::exp) || !powers->operands[0]->is_map(Opcode::sub))
    return {};
  const Edges& difference = powers->operands[0]->operands;
  const AlongAxis greatest = match_reduce(difference[1], Reduction::max);
  return greatest.operand == difference[0] && greatest.axis == axis ? softmax(difference[0], axis) : Edge();
}

// x / sqrt(mean(x * x) + epsilon), where x may be a difference from a mean.
Edge recover_norm(Edge x, Edge deviation) {
  if (!deviation->is_map(Opcode::sqrt)) return {};
  const auto [epsilon, variance] = as_shifted(deviation->operands[0]);
  const auto [squares, axis] = match_mean(variance);
  if (!squares || !squares->is_map(Opcode::mul) || squares->operands[0] != squares->operands[1] ||
      skip_casts(squares->operands[0]) != skip_casts(x)) {
    return {};
  }
  if (x->is_map(Opcode::sub)) {
    const AlongAxis center = match_mean(x->operands[1]);
    if (center.operand == skip_casts(x->operands[0]) && center.axis == axis) {
      return normalize(x->operands[0], axis, epsilon, true);
    }
  }
  return normalize(x, axis, epsilon, false);
}

// `a / b` or `a * (1 / b)`, where `a` may itself be a product.
Edge recover_quotient(Edge node) {
  for (const int side : {0, 1}) {
    const Edge dividend = node->operands[side];
    Edge divisor = node->operands[1 - side];
    if (node->is_map(Opcode::mul)) {
      if (!divisor->is_map(Opcode::div) || scalar_value(divisor->operands[0]) != 1) continue;
      divisor = divisor->operands[1];
    } else if (side == 1) {
      continue;
    }
    if (const Edge found = recover_softmax(dividend, divisor)) return found;
    if (const Edge found = recover_norm(dividend, divisor)) return found;
  }
  return {};
}

}  // namespace

GraphPtr recover_functions(const Graph& graph) {
  return rewrite(graph, [](Graph& copy, Edge old, const Edges& operands) {
    const Edge node = copy_node(copy, old, operands);
    if (!is_float(node->type) || !(node->is_map(Opcode::mul) || node->is_map(Opcode::div))) return node;
    Edge found = recover_quotient(node);
    if (!found) found = recover_gelu(as_product(node));
    return found && found->shape == node->shape ? found : node;
  });
}

}  // namespace stoker::passes
