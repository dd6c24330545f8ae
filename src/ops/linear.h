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

}  // namespace stoker::ops
