#include "passes/match.h"

#include <cmath>

#include "base/data_type.h"
#include "ir/builder.h"

namespace stoker::passes {
namespace {

using namespace ir;

// The patterns are shallow, and a shared operand would make a deep search exponential.
constexpr int max_depth = 4;

void multiply(Product& product, Edge x, bool divides, int depth) {
  const bool is_quotient = x->is_map(Opcode::div);
  if (const std::optional<double> value = scalar_value(x)) {
    product.scale *= divides ? 1 / *value : *value;
  } else if (depth > 0 && (is_quotient || x->is_map(Opcode::mul))) {
    multiply(product, x->operands[0], divides, depth - 1);
    multiply(product, x->operands[1], divides != is_quotient, depth - 1);
  } else {
    (divides ? product.divisors : product.factors).push_back(x);
  }
}

}  // namespace

std::optional<double> scalar_value(Edge x) {
  return is_float(x->type) && x->elements() == 1 ? uniform_value(x) : std::nullopt;
}

bool is_close(double value, double wanted, DataType type) {
  const double tolerance = type == DataType::bf16 ? 4e-3 : type == DataType::fp16 ? 5e-4 : 1e-6;
  return std::abs(value - wanted) <= tolerance * std::abs(wanted);
}

Edge skip_casts(Edge x) {
  while (x->is_map(Opcode::cast) && is_float(x->type) && is_float(x->operands[0]->type)) x = x->operands[0];
  return x;
}

Product as_product(Edge x) {
  Product product;
  multiply(product, x, false, max_depth);
  return product;
}

Scaled as_scaled(Edge x) {
  Scaled result{1, x};
  for (int depth = 0; depth < max_depth; ++depth) {
    Product product;
    multiply(product, result.value, false, 1);
    if (product.factors.size() != 1 || !product.divisors.empty()) break;
    result = {result.scale * product.scale, product.factors[0]};
  }
  return result;
}

Shifted as_shifted(Edge x) {
  if (!x->is_map(Opcode::add)) return {0, x};
  for (const int side : {0, 1}) {
    if (const std::optional<double> shift = scalar_value(x->operands[side]))
      return {*shift, x->operands[1 - side]};
  }
  return {0, x};
}

}  // namespace stoker::passes
