#pragma once

#include <string_view>

#include "ops/common.h"

namespace stoker::ops {

/// NumPy's matmul: either operand may also be a vector.
Edge matrix_product(Edge a, Edge b);

/// NumPy's einsum, as matrix products from left to right.
Edge einsum(std::string_view equation, const Edges& operands);

/// Of the square matrices in the last two axes.
Edge determinant(Edge x);
/// The x for which a x = b. A singular matrix fails the run. A lower triangle is solved by substitution.
Edge solve(Edge a, Edge b, bool is_lower = false);

/// The rows of x up to each of the `ends`, times that group's matrix of [groups, inputs, outputs]. Rows
/// beyond the last group are zero. The run waits to learn the ends.
Edge grouped_product(Edge x, Edge weights, Edge ends);

/// x * weights' + bias, where `weights` is [outputs, inputs] and the bias may be null.
Edge linear(Edge x, Edge weights, Edge bias = {});
/// alpha * product + beta * addend. The addend may be null, and is not read if beta is 0.
Edge scale_and_add(Edge product, double alpha, Edge addend, double beta);

}  // namespace stoker::ops
