#include "codegen/cuda/legalize.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/integer.h"

#include "ir/builder.h"
#include "ir/composite.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

constexpr int head_unit = 8;
constexpr std::int64_t max_head_depth = 128;
// Each part costs every thread of a kernel a test and an argument.
constexpr std::size_t max_concat_parts = 16;

bool is_innermost(const Node& node, int axis) {
  return std::all_of(node.shape.begin() + axis + 1, node.shape.end(),
                     [](const Dim& size) { return size == 1; });
}

// One block takes each row, so a few long ones would leave most of the GPU idle.
bool suits_rows(const Node& node, int axis, const Hardware& hardware) {
  constexpr std::int64_t long_row = 1 << 15;
  const std::int64_t length = node.shape[axis].hint();
  return is_innermost(node, axis) &&
         (length < long_row || node.elements().hint() / length > hardware.multiprocessors / 8);
}

bool has_kernel(const Node& composite, DataType operand_type, const Hardware& hardware) {
  if (const auto* op = composite.as<Softmax>())
    return !op->gives_logarithm && suits_rows(composite, op->axis, hardware);
  if (const auto* op = composite.as<Normalize>()) return suits_rows(composite, op->axis, hardware);
  // The smallest block keeps 16 queries, and two stages of 32 keys and values.
  constexpr std::int64_t least_rows = 16 + 4 * 32;
  const auto fits = [&](const Dim& depth) {
    return depth.is_constant() && depth.value() > 0 && depth.value() <= max_head_depth &&
           least_rows * (round_up(depth.value(), 16) * size_of(operand_type) + chunk_bytes) <=
               hardware.shared_bytes;
  };
  return composite.type != DataType::fp64 && composite.as<Attention>()->scale > 0 &&
         fits(composite.operands[0]->shape[3]) && fits(composite.shape[3]);
}

Edge legalize_attention(const Node& node, Edges operands, DataType type) {
  for (int i = 0; i < 3; ++i)
    operands[i] = cast(pad_axis_to(operands[i], 3, round_up(operands[i]->shape[3], head_unit)), type);
  Dims shape = node.shape;
  shape[3] = operands[2]->shape[3];
  return slice_axis(operands[0]->graph->add(node.op, operands, {node.type, shape}), 3, 0, node.shape[3]);
}

// The positions along an axis, shaped to broadcast against a tensor of this rank.
Edge positions_along(Graph& graph, int rank, int axis, const Dim& size) {
  Dims shape(rank, 1);
  shape[axis] = size;
  return reshape(iota(graph, size), shape);
}

Edge legalize_arg_reduce(const ArgReduce& op, Edge x) {
  Graph& graph = *x->graph;
  Edge is_best = map(Opcode::equal, {x, reduce(op.reduction, x, {op.axis})});
  if (is_float(x->type))
    is_best = map(Opcode::bit_or, {is_best, map(Opcode::bit_not, {map(Opcode::equal, {x, x})})});
  const Edge beyond = dim_value(graph, x->shape[op.axis]);
  const Edge positions = positions_along(graph, x->rank(), op.axis, x->shape[op.axis]);
  const Edge first = reduce(Reduction::min, select(is_best, positions, beyond), {op.axis});
  // An empty axis gives 0, as on the CPU.
  return x->shape[op.axis].bounds().min > 0 ? first : map(Opcode::min, {first, beyond});
}

// Each element learns the number of its last update by an atomic maximum, and then fetches it.
Edge legalize_overwrite(const Scatter& op, Edge x, Edge indices, Edge updates) {
  Graph& graph = *x->graph;
  const Edge none = integer(graph, DataType::int64, 0);
  const Edge numbers = positions_along(graph, x->rank(), op.axis, updates->shape[op.axis]) + 1;
  const Edge last = scatter(broadcast(none, x->shape), indices, numbers, op.axis, Reduction::max);
  Dims before(x->rank());
  before[op.axis] = 1;
  const Edge numbered = pad(updates, before, Dims(x->rank()), number_like(x, 0));
  return select(map(Opcode::equal, {last, none}), x, gather(numbered, last, op.axis));
}

// One block makes each output, so a long reduction to few outputs takes two steps.
Edge split_reduce(const Node& node, const Reduce& op, Edge x, const Hardware& hardware) {
  constexpr std::int64_t piece = 1024;
  const std::int64_t outputs = std::max<std::int64_t>(node.elements().hint(), 1);
  const std::int64_t terms = x->elements().hint() / outputs;
  const bool is_long = terms > (is_innermost(*x, op.axes.back()) ? 32 * piece : piece);
  if (!is_long || outputs > 32 * hardware.multiprocessors) return {};

  if (is_half(x->type)) x = cast(x, DataType::fp32);
  const int axis = *std::ranges::max_element(op.axes, {}, [&](int a) { return x->shape[a].hint(); });
  const Dim size = x->shape[axis];
  if (size.hint() <= piece)
    return cast(reduce(op.reduction, reduce(op.reduction, x, {axis}), op.axes), node.type);

  const Dim whole = size / piece * piece;
  Dims shape = x->shape;
  shape[axis] = size / piece;
  shape.insert(shape.begin() + axis + 1, piece);
  const Edge pieces = reduce(op.reduction, reshape(slice_axis(x, axis, 0, whole), shape), {axis + 1});
  shape.erase(shape.begin() + axis + 1);
  const Edge parts = concat({reshape(pieces, shape), slice_axis(x, axis, whole, size % piece)}, axis);
  return cast(reduce(op.reduction, parts, op.axes), node.type);
}

// A large window goes one axis at a time, where that saves more loads than a further step costs.
Edge split_window(const Node& node, const Window& op, Edge x) {
  constexpr std::int64_t least_saved_loads = 1 << 24;
  std::int64_t at_once = 1;
  std::int64_t in_turn = 0;
  for (const Sliding& axis : op.axes) {
    at_once *= axis.size;
    in_turn = in_turn * axis.stride + (axis == Sliding() ? 0 : axis.size);
  }
  const bool rounds = is_half(node.type) && op.reduction < Reduction::min;
  if (rounds || at_once < 2 * in_turn || node.elements().hint() < least_saved_loads / at_once) return {};
  for (int axis = 0; axis < node.rank(); ++axis) {
    std::vector<Sliding> one(node.rank());
    one[axis] = op.axes[axis];
    if (one[axis] != Sliding()) x = window(op.reduction, x, one);
  }
  return x;
}

Edge concat_in_tiers(Edges parts, int axis) {
  while (parts.size() > max_concat_parts) {
    Edges joined;
    for (std::size_t first = 0; first < parts.size(); first += max_concat_parts) {
      const auto some = std::span(parts).subspan(first, std::min(max_concat_parts, parts.size() - first));
      joined.push_back(concat({some.begin(), some.end()}, axis));
    }
    parts = std::move(joined);
  }
  return concat(parts, axis);
}

}  // namespace

GraphPtr legalize(const Graph& graph, const Arithmetic& arithmetic, const Hardware& hardware) {
  const GraphPtr expanded = rewrite(*passes::fold_constants(graph, passes::Products::only),
                                    [&](Graph& copy, Edge old, const Edges& operands) -> Edge {
                                      if (const auto* op = old->as<ArgReduce>())
                                        return legalize_arg_reduce(*op, operands[0]);
                                      if (!old->is<Softmax, Normalize, Attention>() ||
                                          has_kernel(*old, arithmetic.operand_type(*old), hardware))
                                        return {};
                                      return expand(copy_node(copy, old, operands));
                                    });
  const GraphPtr legal = rewrite(*expanded, [&](Graph&, Edge old, const Edges& in) -> Edge {
    const DataType type = arithmetic.operand_type(*old);
    if (old->is<MatMul, Conv>()) return legalize_contraction(*old, in[0], in[1], type);
    if (old->is<Attention>()) return legalize_attention(*old, in, type);
    if (const auto* op = old->as<Reduce>()) return split_reduce(*old, *op, in[0], hardware);
    if (const auto* op = old->as<Window>()) return split_window(*old, *op, in[0]);
    if (const auto* op = old->as<Concat>()) return concat_in_tiers(in, op->axis);
    const auto* op = old->as<Scatter>();
    return op && !op->reduction ? legalize_overwrite(*op, in[0], in[1], in[2]) : Edge();
  });
  return passes::fold_constants(*legal, passes::Products::none);
}

}  // namespace stoker::codegen::cuda
