#pragma once

#include "ops/elementwise.h"

namespace stoker::ops {

inline Edge relu(Edge x) { return maximum(x, 0); }
inline Edge leaky_relu(Edge x, Edge slope) { return select(less(x, 0), x * slope, x); }
inline Edge thresholded_relu(Edge x, double threshold) { return keep_if(greater(x, threshold), x); }

inline Edge elu(Edge x, double alpha) { return select(less(x, 0), ir::map(Opcode::expm1, {x}) * alpha, x); }
inline Edge celu(Edge x, double alpha) {
  return select(less(x, 0), ir::map(Opcode::expm1, {x / alpha}) * alpha, x);
}

inline Edge hard_sigmoid(Edge x, double alpha, double beta) { return clamp(x * alpha + beta, 0, 1); }
inline Edge hard_swish(Edge x) { return x * hard_sigmoid(x, 1.0 / 6, 0.5); }
inline Edge swish(Edge x, double alpha = 1) { return x * sigmoid(alpha == 1 ? x : x * alpha); }

/// log(1 + exp(x)), in a form that cannot overflow.
inline Edge softplus(Edge x) { return relu(x) + ir::map(Opcode::log1p, {exp(-abs(x))}); }
inline Edge softsign(Edge x) { return x / (abs(x) + 1); }
inline Edge mish(Edge x) { return x * tanh(softplus(x)); }

inline Edge soft_shrink(Edge x, double limit, double bias) {
  return select(less(x, -limit), x + bias, keep_if(greater(x, limit), x - bias));
}

}  // namespace stoker::ops
