#include <algorithm>
#include <ranges>

#include "base/overloaded.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ir/traits.h"
#include "passes/normalize_in_place.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

template <class T>
std::vector<T> permuted(const std::vector<T>& values, const Axes& order) {
  std::vector<T> result;
  for (const int axis : order) result.push_back(values[axis]);
  return result;
}

/// Neighbouring axes that a reshape turns into other neighbouring axes.
struct Run {
  /// Where its first axis was before the transpose, or -1 for leading dimensions of 1.
  int position = -1;
  Axes new_axes;
};

// Cuts a reshape of a transpose into runs. There are none if one mixes axes that the transpose moved apart.
std::vector<Run> find_runs(Edge transposed, const Dims& shape) {
  const Axes& order = transposed->as<Transpose>()->order;
  const Dims& source = transposed->operands[0]->shape;
  Axes axes;
  std::ranges::copy_if(order, std::back_inserter(axes), [&](int axis) { return source[axis] != 1; });
  const auto follows = [&](int before, int axis) {
    return before < axis &&
           std::all_of(&source[before] + 1, &source[axis], [](const Dim& dim) { return dim == 1; });
  };

  std::vector<Run> runs(1);
  auto next = axes.begin();
  Dim taken = 1;
  Dim given = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    if (taken == given && shape[axis] != 1) {
      if (next == axes.end()) return {};
      runs.push_back({*next});
      taken = source[*next++];
      given = 1;
    }
    runs.back().new_axes.push_back(axis);
    given = given * shape[axis];
    while (!shape::is_multiple(taken, given)) {
      if (next == axes.end() || !follows(next[-1], *next)) return {};
      taken = taken * source[*next++];
    }
  }
  return taken == given && next == axes.end() ? runs : std::vector<Run>();
}

Edge sink_through_reshape(Edge transposed, const Dims& shape) {
  std::vector<Run> runs = find_runs(transposed, shape);
  if (runs.empty()) return {};
  std::ranges::sort(runs, {}, &Run::position);
  Axes order;
  for (const Run& run : runs) order.append_range(run.new_axes);
  return transpose(reshape(transposed->operands[0], permuted(shape, order)), inverse(order));
}

// The order by which all the operands that count are transposed, or null.
const Axes* shared_order(const Node& node, const Edges& operands) {
  if (!node.is<Map, Concat>())
    return operands[0]->is<Transpose>() ? &operands[0]->as<Transpose>()->order : nullptr;
  const Axes* order = nullptr;
  for (const Edge operand : operands) {
    const bool is_repeated = node.is<Map>() && operand->shape != node.shape;
    if (operand->is_fixed || is_repeated) continue;
    const auto* op = operand->as<Transpose>();
    if (!op || (order && *order != op->order)) return nullptr;
    order = &op->order;
  }
  return order;
}

// What `op` becomes when it works before a transpose instead of after it.
std::optional<Op> before_transpose(const Op& op, const Axes& order) {
  const Axes back = inverse(order);
  const int last = static_cast<int>(order.size()) - 1;
  using Moved = std::optional<Op>;
  return std::visit(
      Overloaded{
          [](const Map& map) -> Moved { return map; },
          [](const Broadcast& broadcast) -> Moved { return broadcast; },
          [&](const Slice& slice) -> Moved {
            return Slice{permuted(slice.starts, back), permuted(slice.steps, back)};
          },
          [&](const Pad& pad) -> Moved { return Pad{permuted(pad.before, back)}; },
          [&](const Window& window) -> Moved {
            return Window{window.reduction, permuted(window.axes, back)};
          },
          [&](const Concat& concat) -> Moved { return Concat{order[concat.axis]}; },
          [&](const Gather& gather) -> Moved { return Gather{order[gather.axis]}; },
          [&](const ArgReduce& search) -> Moved { return ArgReduce{search.reduction, order[search.axis]}; },
          [&](Reduce reduce) -> Moved {
            for (int& axis : reduce.axes) axis = order[axis];
            std::ranges::sort(reduce.axes);
            return reduce;
          },
          [&]<class Other>(Other other) -> Moved {
            if constexpr (std::is_same_v<Other, Softmax> || std::is_same_v<Other, Normalize>) {
              // One that works along the last axis would lose its dense rows.
              if (other.axis == last && order[last] != last) return std::nullopt;
              other.axis = order[other.axis];
              return other;
            }
            return std::nullopt;
          },
      },
      op);
}

bool pays_to_take_apart(const Node& norm, Norms norms) {
  const std::int64_t elements = norm.elements().hint();
  // A smaller tensor is transposed sooner than a dozen steps can start.
  if (norms == Norms::read_dense_rows) return elements >= 1 << 15;
  return norm.shape.back().hint() >= 3072 || elements >= 1 << 20;
}

// By id: whether a transpose that sinks past the node would only have to be done at an output.
std::vector<bool> find_tails(const Graph& graph) {
  const Uses uses(graph);
  std::vector<bool> is_tail(graph.nodes().size());
  for (const Node& node : std::views::reverse(graph.nodes())) {
    is_tail[node.id] = std::ranges::all_of(uses.users(&node), [&](Edge user) {
      return user->is<Map, Gather, Reshape, Concat>() && is_tail[user->id];
    });
  }
  return is_tail;
}

}  // namespace

GraphPtr sink_transposes(const Graph& graph, Norms norms) {
  const std::vector<bool> is_tail = find_tails(graph);
  return rewrite(graph, [&](Graph& copy, Edge old, Edges operands) -> Edge {
    if (operands.empty() || old->is_fixed || picks_many_rows(*old)) return {};
    if (enlarges(*old) && is_tail[old->id]) return {};
    if (old->is<Normalize>() && pays_to_take_apart(*old, norms)) {
      if (const Edge apart = normalize_in_place(operands[0], *old->as<Normalize>())) return apart;
    }
    const Axes* order = shared_order(*old, operands);
    if (!order) return {};
    if (old->is<Reshape>()) return sink_through_reshape(operands[0], old->shape);
    const std::optional<Op> op = before_transpose(old->op, *order);
    if (!op) return {};
    const Axes back = inverse(*order);
    for (Edge& operand : operands) {
      if (operand->rank() > 0) operand = transpose(operand, back);
    }
    return transpose(copy.add(*op, operands, {old->type, permuted(old->shape, back)}), *order);
  });
}

}  // namespace stoker::passes
