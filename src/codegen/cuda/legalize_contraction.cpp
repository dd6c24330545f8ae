#include <algorithm>
#include <utility>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/legalize.h"
#include "ir/builder.h"
#include "passes/passes.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// The depthwise kernel keeps a filter in registers.
constexpr std::int64_t max_depthwise_taps = 128;
// Bulk copies take runs of channels no shorter than this.
constexpr int least_run_bytes = 32;
// Taps are unfolded into channels until a pixel has about this many.
constexpr std::int64_t unfolded_channels = 64;

Dims leading(const Dims& shape) { return {shape.begin(), shape.end() - 1}; }

Dims appended(Dims shape, const Dim& size) {
  shape.push_back(size);
  return shape;
}

bool is_pointwise(const Sliding& axis) {
  return axis.size == 1 && axis.stride == 1 && axis.before == 0 && axis.after == 0;
}

Edge pad_to_chunks(Edge x, DataType type) {
  return cast(pad_axis_to(x, -1, round_up(x->shape.back(), chunk_elements(type))), type);
}

/// A convolution on its way to a form that the kernels take.
struct Convolution {
  Edge x, weights;
  Conv op;
  /// The shape that the next node will have.
  Dims shape;

  // Makes the taps along one spatial axis part of the channels, so that the axis needs no window.
  void unfold(int spatial_axis) {
    const Sliding sliding = std::exchange(op.axes[spatial_axis], Sliding());
    const int axis = 1 + spatial_axis;
    Dims before(x->rank());
    Dims after(x->rank());
    before[axis] = sliding.before;
    after[axis] = sliding.after;
    x = pad(x, before, after, number_like(x, 0));

    // Copies of a line, read back as lines that are longer by the dilation, each start one tap further on.
    const Dim length = x->shape[axis];
    const auto with_axis = [&](const Dims& parts) {
      Dims result(x->shape.begin(), x->shape.begin() + axis);
      result.append_range(parts);
      result.insert(result.end(), x->shape.begin() + axis + 1, x->shape.end());
      return result;
    };
    const std::int64_t copies = sliding.size * (1 + sliding.dilation);
    Edge lines = reshape(broadcast(reshape(x, with_axis({1, length})), with_axis({copies, length})),
                         with_axis({copies * length}));
    lines = slice_axis(lines, axis, 0, sliding.size * (length + sliding.dilation));
    lines = reshape(lines, with_axis({sliding.size, length + sliding.dilation}));
    const Edge taps = move_axis(slice_axis(lines, axis + 1, 0, shape[axis], sliding.stride), axis, -2);

    const Dim channels = x->shape.back() * sliding.size;
    x = reshape(taps, appended(leading(with_axis({shape[axis]})), channels));
    Dims weight_shape = appended(leading(weights->shape), channels);
    weight_shape[axis] = 1;
    weights = reshape(move_axis(weights, axis, -2), weight_shape);
  }

  // Makes each stride's worth of taps part of the channels, which copies no element twice.
  void fold_stride(int spatial_axis) {
    const Sliding sliding = op.axes[spatial_axis];
    const int axis = 1 + spatial_axis;
    const std::int64_t taps = ceil_div(sliding.size, sliding.stride);
    const auto fold = [&](Edge tensor, std::int64_t before, const Dim& count) {
      Dims amounts(tensor->rank());
      amounts[axis] = before;
      Dims parts = tensor->shape;
      parts[axis] = count * sliding.stride;
      const Edge padded =
          tensor->graph->add(Pad{amounts}, {tensor, number_like(tensor, 0)}, {tensor->type, parts});
      parts[axis] = count;
      const Dims folded = appended(leading(parts), parts.back() * sliding.stride);
      parts.insert(parts.begin() + axis + 1, sliding.stride);
      return reshape(move_axis(reshape(padded, parts), axis + 1, -2), folded);
    };
    x = fold(x, sliding.before, shape[axis] + (taps - 1));
    weights = fold(weights, 0, taps);
    op.axes[spatial_axis] = {.size = taps};
    op.skips_zeros |= sliding.size % sliding.stride != 0;
  }

  // An image with few channels would fill only a sliver of each step of the depth.
  void unfold_thin_input(DataType type) {
    const Dim channels = x->shape.back();
    if (!channels.is_constant() || channels.value() * size_of(type) >= least_run_bytes) return;
    for (int axis = static_cast<int>(op.axes.size()) - 1; axis >= 0; --axis) {
      const Sliding& sliding = op.axes[axis];
      const auto fits = [&](std::int64_t taps) {
        return x->shape.back().value() * taps <= unfolded_channels;
      };
      if (sliding.size > 1 && (sliding.stride >= sliding.size || fits(sliding.size))) {
        unfold(axis);
      } else if (sliding.size > 1 && sliding.stride > 1 && sliding.dilation == 1 && fits(sliding.stride)) {
        fold_stride(axis);
      }
    }
  }

  // Joins neighbouring groups, with zero weights between them, until each is wide enough for a tile.
  void join_groups(DataType type) {
    const Dim inputs = weights->shape.back();
    const Dim outputs = weights->shape[0] / op.groups;
    std::int64_t factor = 1;
    while (
        factor < op.groups &&
        (op.groups % factor != 0 || !shape::is_multiple(outputs * factor, column_unit) ||
         !outputs.is_constant() ||
         !shape::is_multiple(inputs * factor, least_run_bytes / static_cast<std::int64_t>(size_of(type))))) {
      ++factor;
    }
    if (factor == 1) return;
    Graph& graph = *x->graph;
    const Dim taps = shape::product(std::span(weights->shape).subspan(1, op.axes.size()));
    const Edge members = iota(graph, factor);
    const Edge is_own =
        map(Opcode::equal, {reshape(members, {factor, 1, 1, 1}), reshape(members, {factor, 1})});
    op.groups /= factor;
    op.skips_zeros = true;
    const Edge spread = select(is_own, reshape(weights, {op.groups, factor, outputs * taps, 1, inputs}),
                               number_like(weights, 0));
    weights = reshape(spread, appended(leading(weights->shape), inputs * factor));
  }

  // A convolution that has no window left is a product of matrices.
  void drop_spatial_axes() {
    op.axes.clear();
    shape = {shape::product(leading(shape)), shape.back()};
    x = reshape(x, {shape[0], x->shape.back()});
    weights = reshape(weights, {shape[1], weights->shape.back()});
  }

  void make_planar() {
    op.axes.insert(op.axes.begin(), Sliding());
    shape.insert(shape.begin() + 1, 1);
    for (Edge* operand : {&x, &weights}) {
      Dims planar = (*operand)->shape;
      planar.insert(planar.begin() + 1, 1);
      *operand = reshape(*operand, planar);
    }
  }

  Edge finish(const Node& node) const {
    return reshape(x->graph->add(op, {x, weights}, {node.type, shape}), node.shape);
  }
};

Edge legalize_convolution(const Node& node, Convolution conv, DataType type) {
  if (is_depthwise(node)) {
    if (conv.op.axes.size() == 1) conv.make_planar();
    conv.weights = cast(conv.weights, DataType::fp32);
    return conv.finish(node);
  }
  if (conv.op.groups > 1) conv.join_groups(type);
  if (conv.op.groups == 1 && conv.x->elements() != 0) conv.unfold_thin_input(type);
  conv.x = pad_to_chunks(conv.x, type);
  conv.weights = pad_to_chunks(conv.weights, type);
  if (std::ranges::all_of(conv.op.axes, is_pointwise)) conv.drop_spatial_axes();
  if (conv.op.axes.size() == 1) conv.make_planar();
  return conv.finish(node);
}

}  // namespace

bool is_depthwise(const Node& node) {
  const auto* op = node.as<Conv>();
  if (!op || op->axes.empty() || op->axes.size() > 2 || !is_float(node.type) || node.type == DataType::fp64)
    return false;
  const Edge weights = node.operands[1];
  // The kernel needs a constant, and larger weights may be left unfolded.
  return op->groups > 1 && weights->is_fixed && weights->shape[0] == op->groups &&
         weights->shape.back() == 1 &&
         weights->elements().value() <=
             std::min(op->groups * max_depthwise_taps, passes::always_folded_elements);
}

Edge legalize_contraction(const Node& node, Edge a, Edge b, DataType type) {
  if (const auto* op = node.as<Conv>()) return legalize_convolution(node, {a, b, *op, node.shape}, type);
  // An outer product has no sum, and so no need to lose precision.
  if (a->shape.back() == 1) return cast(a, node.type) * cast(b, node.type);

  const Edge columns = move_axis(b, -1, -2);
  const Dim depth = a->shape.back();
  const Dim width = node.shape.back();
  if (std::all_of(b->shape.begin(), b->shape.end() - 2, [](const Dim& size) { return size == 1; })) {
    const Dim height = shape::product(leading(node.shape));
    return legalize_convolution(
        node, {reshape(a, {height, depth}), reshape(columns, {width, depth}), {}, {height, width}}, type);
  }
  return a->graph->add(MatMul{.transposes_b = true}, {pad_to_chunks(a, type), pad_to_chunks(columns, type)},
                       {node.type, node.shape});
}

}  // namespace stoker::codegen::cuda
