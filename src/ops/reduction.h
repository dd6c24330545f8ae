#pragma once

// Reduced axes stay, with size 1.

#include "ops/common.h"

namespace stoker::ops {

inline Edge sum(Edge x, const Axes& axes) { return reduce(Reduction::sum, x, axes); }
/// Integers give the truncated mean.
Edge average(Edge x, const Axes& axes);
/// The biased estimate.
Edge variance(Edge x, const Axes& axes);
Edge l2_norm(Edge x, const Axes& axes);
Edge lp_norm(Edge x, const Axes& axes, double p);
Edge log_sum_exp(Edge x, const Axes& axes);
/// Whether any element of a bool tensor is true, as a scalar.
Edge any(Edge x);

/// As `arg_reduce`, but the last of equal elements wins.
Edge last_arg_reduce(Reduction reduction, Edge x, int axis);

/// A running sum or product. An `exclusive` one leaves each element out of its own result.
Edge accumulate(Reduction reduction, Edge x, int axis, bool exclusive, bool reverse);

}  // namespace stoker::ops
