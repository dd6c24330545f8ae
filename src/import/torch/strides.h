#pragma once

// Where PyTorch lays elements out in memory. The graph never sees this, but it decides what aliases what.

#include <optional>

#include "import/torch/value.h"

namespace stoker::torch {

/// The axes from the slowest to the fastest.
Axes memory_order(const Dims& strides);
/// The strides of a tensor without gaps whose axes lie in this order.
Dims dense_strides(const Dims& shape, const Axes& order);
/// A new tensor with those strides.
Tensor laid_out(Edge result, const Axes& order);
/// The order of an elementwise result: that of the first operand that has its rank and repeats no element.
/// The parts of a complex one are no axis.
Axes order_like(const Values& operands, int rank);
/// Whether the elements leave no gaps, in some order of the axes.
bool are_dense(const Dims& shape, const Dims& strides);
/// The strides of a view of `tensor` with another shape, if there is one.
std::optional<Dims> reshaped_strides(const Tensor& tensor, const Dims& shape);

/// The elements of a vector at `offset` plus each index times its stride. They must lie within it.
Edge read_strided(Edge memory, const Dim& offset, const Dims& shape, const Dims& strides);

}  // namespace stoker::torch
