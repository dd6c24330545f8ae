// Nodes that make or move elements. Most become views, and cost nothing.

#include "codegen/cpu/lowering.h"

namespace stoker::codegen::cpu {

using plan::CpuOperation;

View Lowering::lower(Edge node, const ir::Iota& /*op*/) {
  View result = placement_.allocate(node, DataType::int64);
  steps_.add(CpuOperation::iota, result, {});
  return result;
}

View Lowering::lower(Edge node, const ir::DimValue& op) {
  const View result = placement_.allocate(node, DataType::int64);
  steps_.add(CpuOperation::values, steps_.reshape(result, {node->elements()}), {}).values =
      plan_.expressions(op.elements);
  return steps_.as_type(result, node->type);
}

View Lowering::lower(Edge node, const ir::Reshape& /*op*/) {
  const View& x = operand(node, 0);
  if (const std::optional<View> reshaped = x.reshaped(node->shape)) return *reshaped;
  View result = placement_.allocate(node, x.type);
  steps_.copy(x, steps_.reshape(result, x.shape));
  return result;
}

View Lowering::lower(Edge node, const ir::Transpose& op) { return operand(node, 0).transposed(op.order); }

View Lowering::lower(Edge node, const ir::Broadcast& /*op*/) {
  return operand(node, 0).broadcast(node->shape);
}

View Lowering::lower(Edge node, const ir::Slice& op) {
  View result = operand(node, 0);
  for (int axis = 0; axis < node->rank(); ++axis) {
    result = result.sliced(axis, op.starts[axis], node->shape[axis], op.steps[axis]);
  }
  return result;
}

// Each axis in turn has its two margins filled and cut off, which leaves the part that x covers.
View Lowering::lower(Edge node, const ir::Pad& op) {
  View x = operand(node, 0);
  View result =
      placement_.destination(node) ? *placement_.destination(node) : steps_.temporary(x.type, node->shape);
  View inside = result;
  for (int axis = 0; axis < node->rank(); ++axis) {
    const Dim& size = node->shape[axis];
    const Dim& before = op.before[axis];
    if (before == 0 && size == x.shape[axis]) continue;
    const Dim begin = min(max(before, 0), size);
    const Dim end = min(max(before + x.shape[axis], 0), size);
    for (const View& margin : {inside.sliced(axis, 0, begin), inside.sliced(axis, end, size - end)}) {
      steps_.copy(operand(node, 1).broadcast(margin.shape), margin);
    }
    inside = inside.sliced(axis, begin, end - begin);
    x = x.sliced(axis, begin - before, end - begin);
  }
  steps_.copy(x, inside);
  return result;
}

View Lowering::lower(Edge node, const ir::Concat& op) {
  const View& result = *placement_.destination(node);
  Dim start = 0;
  for (const Edge part : node->operands) {
    steps_.copy(placement_.view(part), result.sliced(op.axis, start, part->shape[op.axis]));
    start = start + part->shape[op.axis];
  }
  return result;
}

View Lowering::lower(Edge node, const ir::Scatter& op) {
  const View& x = operand(node, 0);
  const DataType type = op.reduction ? arithmetic_type(node->type) : x.type;
  const View updates = steps_.as_type(operand(node, 2), type);
  View result = placement_.allocate(node, type, &View::is_packed);
  steps_.copy(x, result);
  plan::CpuStepT& step =
      steps_.add(CpuOperation::scatter, result, {operand(node, 1).broadcast(updates.shape), updates});
  step.axis = op.axis;
  step.message = index_message(node->origin);
  if (op.reduction) step.combine = combining_opcode(*op.reduction, type);
  return result;
}

}  // namespace stoker::codegen::cpu
