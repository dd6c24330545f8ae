#include <ranges>
#include <span>

#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

/// Some adjacent positions along one axis. By default, everything.
struct Part {
  int axis = -1;
  Dim start = 0, size = 0;

  bool is_whole() const { return axis < 0; }
  Part along(int other) const { return {other, start, size}; }
  bool operator==(const Part&) const = default;
};

/// One for each operand of a node.
using Parts = std::vector<Part>;

// A part may be taken earlier only if it depends on nothing but the operand's size, and needs no check.
Part taken_by(const Node& node) {
  const auto* op = node.as<Slice>();
  if (!op) return {};
  const Dims& source = node.operands[0]->shape;
  Part part;
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (op->steps[axis] != 1) return {};
    if (node.shape[axis] == source[axis]) continue;
    const Dim& start = op->starts[axis];
    const Dim& size = node.shape[axis];
    const bool is_known = size.is_constant() && (start.is_constant() || (source[axis] - start).is_constant());
    const bool is_within =
        shape::less_equal(0, start) == 1 && shape::less_equal(start + size, source[axis]) == 1;
    // The rows that are kept may have to be copied together.
    const bool pays = 2 * size.hint() <= source[axis].hint() || size == 1;
    if (!part.is_whole() || !is_known || !is_within || !pays) return {};
    part = {axis, start, size};
  }
  return part;
}

// The axis must begin one of the operand's, which may go on with some of the axes after it.
std::optional<Parts> before_reshape(const Node& node, const Part& part) {
  const auto outer = [](const Dims& dims, int end) { return shape::product(std::span(dims).first(end)); };
  const Dims& source = node.operands[0]->shape;
  for (int axis = 0; axis < std::ssize(source); ++axis) {
    if (outer(source, axis) != outer(node.shape, part.axis)) continue;
    Dim inner = 1;
    for (int next = part.axis + 1;; inner = inner * node.shape[next++]) {
      if (source[axis] == node.shape[part.axis] * inner)
        return Parts{{axis, part.start * inner, part.size * inner}};
      if (next == node.rank()) break;
    }
  }
  return std::nullopt;
}

// What a node reads of its operands to give `part`. Nothing if it cannot give that alone.
std::optional<Parts> operands_for(const Node& node, const Part& part) {
  const auto unless_repeated = [&](Edge x) {
    return x->rank() == 0 || x->shape[part.axis] == 1 ? Part{} : part;
  };
  const auto across = [&](int axis) { return axis == part.axis ? std::nullopt : std::optional(Parts{part}); };
  if (node.is<Map>())
    return node.operands | std::views::transform(unless_repeated) | std::ranges::to<Parts>();
  if (node.is<Reshape>()) return before_reshape(node, part);
  if (const auto* op = node.as<Transpose>()) return Parts{part.along(op->order[part.axis])};
  if (const auto* op = node.as<Softmax>()) return across(op->axis);
  if (const auto* op = node.as<Normalize>()) return across(op->axis);
  if (node.is<MatMul>() && node.operands[1]->rank() == 2 && part.axis + 1 < node.rank())
    return Parts{part, {}};
  if (const auto* op = node.as<Attention>(); op && part.axis == 2 && (!op->causal || part.start == 0)) {
    Parts parts{part, {}, {}};
    if (node.operands.size() > 3) parts.push_back(unless_repeated(node.operands[3]));
    return parts;
  }
  return std::nullopt;
}

// For each node, the part that all its users read, if it can give that alone.
Parts find_wanted_parts(const Graph& graph) {
  const Uses uses(graph);
  std::vector<std::optional<Part>> read(graph.nodes().size());
  Parts wanted(read.size());
  for (const Node& node : std::views::reverse(graph.nodes())) {
    if (!uses.is_live(&node)) continue;
    const Part part = uses.is_output(&node) || node.is_fixed ? Part{} : read[node.id].value_or(Part{});
    std::optional<Parts> parts = part.is_whole() ? std::nullopt : operands_for(node, part);
    if (parts) wanted[node.id] = part;
    for (const auto& [operand, own] :
         std::views::zip(node.operands, parts.value_or(Parts(node.operands.size(), taken_by(node)))))
      read[operand->id] = read[operand->id].value_or(own) == own ? own : Part{};
  }
  return wanted;
}

}  // namespace

GraphPtr hoist_slices(const Graph& graph) {
  Parts parts = find_wanted_parts(graph);
  const auto is_cut = [&](Edge x) { return !parts[x->id].is_whole(); };
  return rewrite(graph, [&](Graph& copy, Edge old, Edges operands) -> Edge {
    if (old->is<Slice>() && is_cut(old->operands[0])) return operands[0];
    Part& part = parts[old->id];
    // Unless it spares a contraction some work, a slice would only part one from its epilogue.
    if (!old->is<MatMul, Attention>() && std::ranges::none_of(old->operands, is_cut)) part = {};
    const std::optional<Parts> read = part.is_whole() ? std::nullopt : operands_for(*old, part);
    if (!read) return {};
    for (const auto& [operand, source, own] : std::views::zip(operands, old->operands, *read)) {
      if (!own.is_whole() && !is_cut(source)) operand = slice_axis(operand, own.axis, own.start, own.size);
    }
    return copy.add(old->op, operands, {old->type, with_size(old->shape, part.axis, part.size)});
  });
}

}  // namespace stoker::passes
