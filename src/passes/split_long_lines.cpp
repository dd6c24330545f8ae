#include <algorithm>
#include <limits>

#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ir/traits.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

constexpr std::int64_t least_piece = 1024;
// These keep a GPU busy as they are.
constexpr std::int64_t many_lines = 128;

// The last piece is filled up. `axis` then counts the pieces, and the next one runs along each.
Edge cut(Edge x, int axis, std::int64_t piece, double fill) {
  const Dim pieces = ceil_div(x->shape[axis], Dim(piece));
  const Dims none(x->rank());
  const Dims after = with_size(none, axis, pieces * piece - x->shape[axis]);
  Dims shape = with_size(x->shape, axis, piece);
  shape.insert(shape.begin() + axis, pieces);
  return reshape(pad(x, none, after, number_like(x, fill)), shape);
}

Edge join(Edge pieces, int axis) {
  Dims shape = with_size(pieces->shape, axis + 1, pieces->shape[axis] * pieces->shape[axis + 1]);
  shape.erase(shape.begin() + axis);
  return reshape(pieces, shape);
}

// A line's best are among its pieces' best. The fill and the later pieces lose every tie, as sorts are
// stable. Only the first `count` positions of the result hold, and later ones may lie beyond the line.
Edge sort_best(Edge x, const Sort& op, std::int64_t count) {
  using Limits = std::numeric_limits<double>;
  const auto [axis, descending] = op;
  const std::int64_t piece = std::max(least_piece, 4 * count);
  if (x->shape[axis].hint() < 2 * piece) return sort(x, axis, descending);

  const Edge pieces = cut(x, axis, piece, descending ? -Limits::infinity() : Limits::quiet_NaN());
  const Edge best = slice_axis(sort(pieces, axis + 1, descending), axis + 1, 0, count);
  const Dim& piece_count = pieces->shape[axis];
  const Edge starts =
      reshape(iota(*x->graph, piece_count) * piece, with_size(Dims(best->rank(), 1), axis, piece_count));
  const Edge candidates = join(gather(pieces, best, axis + 1), axis);
  const Edge order =
      slice_axis(sort_best(candidates, op, count), axis, 0, min(candidates->shape[axis], count));
  return gather(join(best + starts, axis), order, axis);
}

// A slice that takes the first few positions of a sort of floats.
Edge split_top(const Node& slice, Edge sorted) {
  constexpr std::int64_t most_taken = 1 << 14;
  const Sort& op = *sorted->as<Sort>();
  const Slice& part = *slice.as<Slice>();
  const std::int64_t count = slice.shape[op.axis].bounds().max;
  if (!is_float(sorted->operands[0]->type) || count < 1 || count > most_taken) return {};
  return sorted->graph->add(part, {sort_best(sorted->operands[0], op, count)}, {slice.type, slice.shape});
}

// Only integers give the same sums in any order.
Edge split_running_sum(Edge x, const Cumulate& op) {
  const auto [reduction, axis] = op;
  const std::int64_t length = x->shape[axis].hint();
  if (reduction != Reduction::sum || !is_integer(x->type) || length < 16 * least_piece ||
      x->elements().hint() / length >= many_lines)
    return {};
  const Edge within = cumulate(reduction, cut(x, axis, least_piece, 0), axis + 1);
  const Edge totals = slice_axis(within, axis + 1, least_piece - 1, 1);
  const Edge before = cumulate(reduction, totals, axis) - totals;
  return slice_axis(join(within + before, axis), axis, 0, x->shape[axis]);
}

}  // namespace

GraphPtr split_long_lines(const Graph& graph) {
  const Uses uses(graph);
  return rewrite(graph, [&](Graph&, Edge old, const Edges& in) -> Edge {
    if (old->is_fixed) return {};
    if (const auto* op = old->as<Cumulate>()) return split_running_sum(in[0], *op);
    const bool is_top = takes_top(*old) && in[0]->is<Sort>() && uses.only_user(old->operands[0]);
    return is_top ? split_top(*old, in[0]) : Edge();
  });
}

}  // namespace stoker::passes
