// Nodes that look along an axis.

#include <algorithm>
#include <numeric>

#include "codegen/cpu/lowering.h"
#include "ir/builder.h"
#include "ir/traits.h"

namespace stoker::codegen::cpu {
namespace {

using plan::CpuOperation;

// x as packed [outer, n, inner], in the type that it is combined in.
View packed_around(StepWriter& steps, const View& x, int begin, int end) {
  const Dims shape = around(x.shape, begin, end);
  const DataType type = arithmetic_type(x.type);
  const std::optional<View> reshaped = x.reshaped(shape);
  if (reshaped && x.type == type && reshaped->strides[shape[2] == 1 ? 1 : 2] == 1) return *reshaped;
  return steps.reshape(steps.conform(x, type, &View::is_dense), shape);
}

}  // namespace

// One step for each run of adjacent axes, from the last.
View Lowering::lower(Edge node, const ir::Reduce& op) {
  View x = operand(node, 0);
  for (auto last = std::ssize(op.axes) - 1; last >= 0;) {
    auto first = last;
    while (first > 0 && op.axes[first - 1] == op.axes[first] - 1) --first;
    const int begin = op.axes[first];
    const int end = op.axes[last] + 1;
    const View lines = packed_around(steps_, x, begin, end);
    Dims shape = x.shape;
    std::fill(shape.begin() + begin, shape.begin() + end, 1);
    x = first == 0 ? placement_.allocate(node, lines.type) : steps_.temporary(lines.type, shape);
    steps_
        .add(CpuOperation::reduce, steps_.reshape(x, around(shape, begin, end)), {lines}, {}, lines.shape[1])
        .combine = combining_opcode(op.reduction, x.type);
    last = first - 1;
  }
  return x;
}

View Lowering::lower(Edge node, const ir::Cumulate& op) {
  const View x = packed_around(steps_, operand(node, 0), op.axis, op.axis + 1);
  View result = placement_.allocate(node, x.type);
  steps_.add(CpuOperation::cumulate, steps_.reshape(result, x.shape), {x}).combine =
      combining_opcode(op.reduction, x.type);
  return result;
}

View Lowering::lower_positions(Edge node, CpuOperation operation, int axis, bool descending,
                               const View& result) {
  const auto lines = [&](const View& view) {
    return steps_.reshape(view, around(view.shape, axis, axis + 1));
  };
  steps_.add(operation, lines(result), {lines(operand(node, 0))}).descending = descending;
  return result;
}

View Lowering::lower(Edge node, const ir::ArgReduce& op) {
  return lower_positions(node, CpuOperation::arg_reduce, op.axis, op.reduction == ir::Reduction::max,
                         placement_.allocate(node, DataType::int64));
}

// Where a slice takes only the first positions, as for the top k, the view has no others.
View Lowering::lower(Edge node, const ir::Sort& op) {
  const Edge user = uses_.only_user(node);
  const bool is_partial = user && ir::takes_top(*user);
  Dims shape = node->shape;
  if (is_partial) shape[op.axis] = user->shape[op.axis];
  return lower_positions(
      node, CpuOperation::sort, op.axis, op.descending,
      is_partial ? steps_.temporary(DataType::int64, shape) : placement_.allocate(node, DataType::int64));
}

View Lowering::lower(Edge node, const ir::Nms& /*op*/) {
  View result = placement_.allocate(node, DataType::int64);
  steps_.add(CpuOperation::nms, result, {operand(node, 0), operand(node, 1), operand(node, 2)});
  return result;
}

// The trailing axes that do not slide are the channels. Where there are none, the longest such axis is moved
// there.
View Lowering::lower(Edge node, const ir::Window& op) {
  constexpr std::int64_t least_channels = 8;
  const auto slides = [&](int axis) { return op.axes[axis] != ir::Sliding{}; };
  ir::Axes order(node->rank());
  std::ranges::iota(order, 0);
  if (std::ranges::none_of(order, slides)) return operand(node, 0);
  const auto channels = [&](int axis) { return slides(axis) ? 0 : node->shape[axis].hint(); };
  const auto longest = std::ranges::max_element(order, {}, channels);
  const bool is_moved = slides(order.back()) && channels(*longest) >= least_channels;
  if (is_moved) std::rotate(longest, longest + 1, order.end());

  std::vector<ir::Sliding> axes;
  Dims shape;
  for (const int axis : order) {
    axes.push_back(op.axes[axis]);
    shape.push_back(node->shape[axis]);
  }
  while (axes.back() == ir::Sliding{}) axes.pop_back();
  const auto with_channels = [&](const View& view) {
    Dims joined(view.shape.begin(), view.shape.begin() + std::ssize(axes));
    joined.push_back(product(std::span(view.shape).subspan(axes.size())));
    return steps_.reshape(view, joined);
  };
  const DataType type = arithmetic_type(node->type);
  const View x = steps_.conform(with_channels(operand(node, 0).transposed(order)), type, &View::is_packed);
  const auto suits = axes.size() + 1 == shape.size() ? &View::is_rows : &View::is_dense;
  const View result = is_moved ? steps_.temporary(type, shape) : placement_.allocate(node, type, suits);
  plan::CpuStepT& step = steps_.add(CpuOperation::window, with_channels(result), {x});
  step.combine = combining_opcode(op.reduction, type);
  step.sliding = describe(axes);
  return result.transposed(ir::inverse(order));
}

// For a Softmax or a Normalize.
View Lowering::lower_along_last_axis(Edge node, int axis) {
  ir::Axes order(node->rank());
  std::ranges::iota(order, 0);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  const View x = steps_.conform(operand(node, 0).transposed(order), DataType::fp32, &View::is_rows);
  const View result =
      axis == node->rank() - 1 ? placement_.allocate(node, x.type) : steps_.temporary(x.type, x.shape);
  if (node->is<ir::Normalize>()) {
    add_normalize(node, x, result, {});
  } else {
    const Dims rows{around(x.shape, x.rank() - 1, x.rank())[0], x.shape.back()};
    steps_.add(CpuOperation::softmax, steps_.reshape(result, rows), {steps_.reshape(x, rows)}).logarithm =
        node->as<ir::Softmax>()->gives_logarithm;
  }
  return result.transposed(ir::inverse(order));
}

View Lowering::lower(Edge node, const ir::Softmax& op) { return lower_along_last_axis(node, op.axis); }

View Lowering::lower(Edge node, const ir::Attention& op) {
  std::vector<View> operands;
  for (const Edge operand : node->operands)
    operands.push_back(steps_.as_type(placement_.view(operand), DataType::fp32));
  const Dims &q = operands[0].shape, &v = operands[2].shape;
  if (operands.size() > 3) operands[3] = operands[3].broadcast({q[0], q[1], q[2], v[2]});

  // The heads are usually moved back beside each other next, which costs nothing if they are written there.
  const Edge user = uses_.only_user(node);
  const auto* transpose = user ? user->as<ir::Transpose>() : nullptr;
  View result = transpose != nullptr
                    ? placement_.allocate(user, DataType::fp32).transposed(ir::inverse(transpose->order))
                    : placement_.allocate(node, DataType::fp32, &View::is_packed);
  plan::CpuStepT& step = steps_.add(CpuOperation::attention, result, operands, {}, 4 * v[2]);
  step.scale = op.scale;
  step.causal = op.causal;
  step.allow_bf16 = rounding_.allows_bf16(node);
  return result;
}

// The parts of the result lie apart, so that what follows reads each as whole vectors.
View Lowering::lower(Edge node, const ir::Fourier& op) {
  ir::Axes parts_last(node->rank());
  std::ranges::iota(parts_last, 1);
  parts_last.back() = 0;
  Dims shape = node->shape;
  std::ranges::rotate(shape, shape.end() - 1);
  View result = steps_.temporary(node->type, shape).transposed(parts_last);
  steps_.add(CpuOperation::fourier, result, {steps_.as_type(operand(node, 0), node->type)}).inverse =
      op.is_inverse;
  return result;
}

}  // namespace stoker::codegen::cpu
