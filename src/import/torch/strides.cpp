#include "import/torch/strides.h"

#include <algorithm>

#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::torch {

Axes memory_order(const Dims& strides) {
  Axes order = ops::axis_range(0, static_cast<int>(strides.size()));
  std::ranges::stable_sort(order, std::greater(), [&](int axis) { return strides[axis].hint(); });
  return order;
}

Dims dense_strides(const Dims& shape, const Axes& order) {
  Dims strides(shape.size());
  Dim stride = 1;
  for (std::size_t i = order.size(); i-- > 0;)
    strides[order[i]] = std::exchange(stride, stride * shape[order[i]]);
  return strides;
}

Tensor laid_out(Edge result, const Axes& order) {
  return Tensor(result, dense_strides(result->shape, order));
}

Axes order_like(const Values& operands, int rank) {
  for (const Value& operand : operands) {
    const Tensor* tensor = operand.tensor_or_pairs();
    const int parts = operand.is<ComplexTensor>() ? 1 : 0;
    if (tensor == nullptr || tensor->rank() - parts != rank ||
        std::ranges::contains(tensor->strides(), Dim(0)))
      continue;
    if (tensor->is_contiguous()) break;
    return memory_order(Dims(tensor->strides().begin(), tensor->strides().end() - parts));
  }
  return ops::axis_range(0, rank);
}

bool are_dense(const Dims& shape, const Dims& strides) {
  const Axes order = memory_order(strides);
  const Dims dense = dense_strides(shape, order);
  return std::ranges::all_of(order,
                             [&](int axis) { return shape[axis] == 1 || strides[axis] == dense[axis]; });
}

std::optional<Dims> reshaped_strides(const Tensor& tensor, const Dims& shape) {
  if (tensor.is_contiguous()) return contiguous_strides(shape);
  // From the last axis back, each run of axes that steps evenly through memory is shared out among new ones.
  Dims strides(shape.size(), 1);
  auto next = std::ssize(shape) - 1;
  for (int axis = tensor.rank() - 1; axis >= 0;) {
    const Dim step = tensor.strides()[axis];
    Dim length = tensor.shape()[axis];
    for (--axis;
         axis >= 0 && length != 1 && (tensor.shape()[axis] == 1 || tensor.strides()[axis] == step * length);
         --axis)
      length = length * tensor.shape()[axis];
    for (Dim covered = 1; covered != length; covered = covered * shape[next--]) {
      if (next < 0) return std::nullopt;
      strides[next] = step * covered;
    }
  }
  return strides;
}

Edge read_strided(Edge memory, const Dim& offset, const Dims& shape, const Dims& strides) {
  // An axis with a stride of 0 only repeats.
  Dims distinct = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (strides[axis] == 0 && shape[axis] != 0) distinct[axis] = 1;
  }
  const Axes order = memory_order(strides);
  if (are_dense(distinct, strides)) {
    Dims in_memory;
    for (const int axis : order) in_memory.push_back(distinct[axis]);
    const Edge run = slice_axis(memory, 0, offset, shape::product(distinct));
    return broadcast(transpose(reshape(run, in_memory), ir::inverse(order)), shape);
  }
  Graph& graph = *memory->graph;
  Edge positions = dim_value(graph, offset);
  for (const int axis : order) {
    positions = positions + ops::along(iota(graph, distinct[axis]), axis, static_cast<int>(shape.size())) *
                                dim_value(graph, strides[axis]);
  }
  return broadcast(ops::take(memory, positions, 0), shape);
}

}  // namespace stoker::torch
