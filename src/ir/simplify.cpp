// Local rewrites that are always exact and always a gain, applied as each node is added.

#include "ir/simplify.h"

#include <algorithm>

#include "base/data_type.h"
#include "ir/builder.h"

namespace stoker::ir {
namespace {

// Whether every value of `from` survives a cast to `to`.
bool is_lossless(DataType from, DataType to) {
  if (from == DataType::boolean) return true;
  if (size_of(to) <= size_of(from)) return false;
  if (is_float(from)) return is_float(to);
  return is_float(to) || is_signed_integer(to) || !is_signed_integer(from);
}

Edge simplify_cast(const Node& node) {
  const Edge x = node.operands[0];
  if (x->type == node.type) return x;
  if (x->is_map(Opcode::cast)) {
    const Edge source = x->operands[0];
    // A float saturates where an integer wraps, so a detour through one matters to an integer result.
    const bool detours = is_float(x->type) && is_integer(source->type) && is_integer(node.type);
    if (is_lossless(source->type, x->type) && !detours) return cast(source, node.type);
  }
  if (x->is<Constant>() && x->elements() == 1 && is_float(x->type) && is_float(node.type)) {
    return reshape(number(*node.graph, node.type, *uniform_value(x)), node.shape);
  }
  return {};
}

bool is_uniformly(Edge x, double value) { return x->elements() == 1 && uniform_value(x) == value; }

Edge simplify_map(const Node& node, Opcode opcode) {
  if (opcode == Opcode::cast) return simplify_cast(node);
  const Edges& in = node.operands;

  // A Map repeats its operands itself, so it works on fewer elements if the broadcast comes after it.
  const auto unrepeated = [](Edge x) {
    const auto is_literal = [](const Dim& from, const Dim& to) { return from == 1 || from == to; };
    const bool repeats =
        x->is<Broadcast>() && std::ranges::equal(x->operands[0]->shape, x->shape, is_literal);
    return repeats ? x->operands[0] : x;
  };
  Edges smaller(in.size());
  std::ranges::transform(in, smaller.begin(), unrepeated);
  if (smaller != in && opcode != Opcode::bitcast) return broadcast(map(opcode, smaller), node.shape);

  const auto only = [&](Edge x) { return broadcast(x, node.shape); };
  switch (opcode) {
    case Opcode::bitcast: return in[0]->type == node.type ? in[0] : Edge();
    case Opcode::bit_not: return in[0]->is_map(Opcode::bit_not) ? in[0]->operands[0] : Edge();
    case Opcode::mul:
      if (is_uniformly(in[0], 1)) return only(in[1]);
      [[fallthrough]];
    case Opcode::div: return is_uniformly(in[1], 1) ? only(in[0]) : Edge();
    case Opcode::pow:
      if (is_uniformly(in[1], 2)) return only(in[0] * in[0]);
      return is_uniformly(in[1], 3) ? only(in[0] * in[0] * in[0]) : Edge();
    case Opcode::less_equal: {
      // Exported masks start from such a test, and are only as small as their keys without it.
      const bool is_count = (in[1]->is<Reshape>() ? in[1]->operands[0] : in[1])->is<Iota>();
      return is_count && is_uniformly(in[0], 0) ? only(number(*node.graph, DataType::boolean, 1)) : Edge();
    }
    case Opcode::select:
      if (is_uniformly(in[0], 0)) return only(in[2]);
      return is_uniformly(in[0], 1) || in[1] == in[2] ? only(in[1]) : Edge();
    default: return {};
  }
}

Edge simplify_reshape(const Node& node) {
  const Edge x = node.operands[0];
  if (x->shape == node.shape) return x;
  const bool is_fixed = std::ranges::all_of(node.shape, &Dim::is_constant);
  if (x->is<Constant>() && is_fixed) return node.graph->add(x->op, {}, {node.type, node.shape});
  return x->is<Reshape>() ? node.graph->add(Reshape{}, x->operands, {node.type, node.shape}) : Edge();
}

Edge simplify_transpose(const Node& node, const Axes& order) {
  const Edge x = node.operands[0];
  if (std::ranges::is_sorted(order)) return x;
  if (const auto* inner = x->as<Transpose>()) {
    Axes joined;
    for (const int axis : order) joined.push_back(inner->order[axis]);
    return transpose(x->operands[0], joined);
  }
  return x->elements() == 1 ? reshape(x, node.shape) : Edge();
}

// A slice of a concatenation that lies within one part is a slice of that part. Else null.
Edge slice_one_part(const Node& node, Slice op) {
  const Edge whole = node.operands[0];
  const int axis = whole->as<Concat>()->axis;
  Dim& start = op.starts[axis];
  for (const Edge part : whole->operands) {
    if (op.steps[axis] != 1 || start.bounds().min < 0) break;
    if (shape::less_equal(start + node.shape[axis], part->shape[axis]) == 1)
      return node.graph->add(op, {part}, {node.type, node.shape});
    start = start - part->shape[axis];
  }
  return {};
}

Edge simplify_slice(const Node& node, const Slice& op) {
  const Edge x = node.operands[0];
  const auto is_whole = [&](int axis) {
    return op.starts[axis] == 0 && op.steps[axis] == 1 && node.shape[axis] == x->shape[axis];
  };
  bool is_all_whole = true;
  for (int axis = 0; axis < node.rank(); ++axis) is_all_whole &= is_whole(axis);
  if (is_all_whole) return x;

  if (x->is<Concat>()) return slice_one_part(node, op);

  const auto* inner = x->as<Slice>();
  if (!inner) return {};
  Slice joined = op;
  for (int axis = 0; axis < node.rank(); ++axis) {
    joined.starts[axis] = inner->starts[axis] + op.starts[axis] * inner->steps[axis];
    joined.steps[axis] = shape::apply(shape::Operation::mul, op.steps[axis], inner->steps[axis]);
  }
  return node.graph->add(joined, x->operands, {node.type, node.shape});
}

// One slice for two that lie side by side along the axis, or null.
Edge join_slices(Edge first, Edge second, int axis) {
  if (!first->is<Slice>() || !second->is<Slice>() || first->operands != second->operands) return {};
  Slice next = *first->as<Slice>();
  next.starts[axis] = next.starts[axis] + first->shape[axis] * next.steps[axis];
  if (next != *second->as<Slice>()) return {};
  Dims shape = first->shape;
  shape[axis] = shape[axis] + second->shape[axis];
  return first->graph->add(first->op, first->operands, {first->type, shape});
}

Edge simplify_concat(const Node& node, const Concat& op) {
  Edges parts;
  for (const Edge part : node.operands) {
    if (part->shape[op.axis] == 0) continue;
    const Edge joined = parts.empty() ? Edge() : join_slices(parts.back(), part, op.axis);
    if (joined) parts.pop_back();
    parts.push_back(joined ? joined : part);
  }
  if (parts.size() <= 1) return parts.empty() ? node.operands[0] : parts[0];
  return parts.size() < node.operands.size() ? concat(parts, op.axis) : Edge();
}

// Indices that step evenly through the operand are a slice.
Edge simplify_gather(const Node& node, const Gather& op) {
  const Edge x = node.operands[0];
  const Edge indices = node.operands[1];
  const Dim& size = x->shape[op.axis];
  const Dim& count = indices->shape[op.axis];
  if (indices->elements() != count) return {};

  const Edge source = indices->is<Reshape>() ? indices->operands[0] : indices;
  Dim start = 0;
  if (!source->is<Iota>()) {
    const std::optional<Dims> known = known_dims(indices);
    if (!known || known->empty()) return {};
    start = known->front().bounds().max < 0 ? known->front() + size : known->front();
    for (std::int64_t i = 0; i < std::ssize(*known); ++i) {
      if ((*known)[i] != known->front() + i) return {};
    }
  }
  if (start.bounds().min < 0 || shape::less_equal(start + count, size) != 1) return {};
  return slice_axis(x, op.axis, start, count);
}

}  // namespace

Edge simplify(const Node& node) {
  if (node.operands.empty() || node.is_for_host()) return {};
  if (const Edge folded = fold_dims(node)) return folded;

  if (const auto* op = node.as<Map>()) return simplify_map(node, op->opcode);
  if (node.is<Reshape>()) return simplify_reshape(node);
  if (const auto* op = node.as<Transpose>()) return simplify_transpose(node, op->order);
  if (const auto* op = node.as<Slice>()) return simplify_slice(node, *op);
  if (const auto* op = node.as<Concat>()) return simplify_concat(node, *op);
  if (const auto* op = node.as<Gather>()) return simplify_gather(node, *op);

  const Edge x = node.operands[0];
  if (x->shape != node.shape) return {};
  const auto* pad = node.as<Pad>();
  const bool pads_nothing = pad && std::ranges::count(pad->before, Dim(0)) == node.rank();
  return node.is<Broadcast, Reduce>() || pads_nothing ? x : Edge();
}

}  // namespace stoker::ir
