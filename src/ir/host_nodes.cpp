// The part of builder.h that adds checks, reads of sizes, and regions.

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/print.h"

namespace stoker::ir {
namespace {

// Nothing tells how large a size that depends on data will be, so kernels are chosen for a middling one.
constexpr std::int64_t typical_size = 128;

const TensorType no_result{DataType::boolean, {}};

Edges results_of(Edge region, const std::vector<TensorType>& types) {
  Edges results;
  for (const TensorType& type : types) {
    results.push_back(region->graph->add(Result{static_cast<int>(results.size())}, {region}, type));
  }
  return results;
}

}  // namespace

void require(Graph& graph, const Dim& condition, const std::string& message) {
  if (condition == 0) fail(ErrorCode::invalid_model, "{}", message);
  if (condition.bounds().min > 0) return;
  require(dim_values(graph, no_result, {condition}), message);
}

void require(Edge condition, const std::string& message) {
  if (uniform_value(condition) == 1) return;
  Graph& graph = *condition->graph;
  const std::string text =
      graph.origin.empty() ? message : fmt::format("node \"{}\": {}", graph.origin, message);
  graph.add(Assert{text}, {condition}, no_result);
}

Edge require_shape(Edge x, const Dims& shape, const std::string& message) {
  if (x->shape == shape) return x;
  const std::string text = fmt::format("{}: {} is not {}", message, to_string(x->shape), to_string(shape));
  if (x->shape.size() != shape.size()) fail(ErrorCode::invalid_model, "{}", text);
  for (int axis = 0; axis < x->rank(); ++axis)
    require(*x->graph, shape::equal(x->shape[axis], shape[axis]), text);
  return x->graph->add(Reshape{}, {x}, {x->type, shape});
}

Dims read_dims(Edge x, shape::Bounds bounds) {
  if (std::optional<Dims> known = known_dims(x)) return *std::move(known);
  Graph& graph = *x->graph;
  const std::int64_t count = x->elements().value();
  if (count == 0) return {};
  const Edge vector = reshape(cast(x, DataType::int64), {count});
  // Reading it again would give equal sizes different symbols.
  for (const Node& node : graph.nodes() | std::views::drop(vector->id)) {
    if (node.is<ReadDim>() && node.operands[0] == vector) return node.as<ReadDim>()->symbols;
  }
  Dims symbols;
  for (std::int64_t i = 0; i < count; ++i) {
    symbols.push_back(graph.add_symbol(fmt::format("size{}_{}", x->id, i), bounds, typical_size));
  }
  graph.add(ReadDim{symbols}, {vector}, no_result);
  return symbols;
}

Edges if_else(Edge condition, const Edges& arguments, GraphPtr then_branch, GraphPtr else_branch) {
  Graph& graph = *condition->graph;
  If op{std::move(then_branch), std::move(else_branch)};
  const std::size_t count = std::min(op.then_branch->outputs().size(), op.else_branch->outputs().size());
  for (std::size_t i = 0; i < count; ++i) {
    const Edge a = op.then_branch->outputs()[i].edge;
    const Edge b = op.else_branch->outputs()[i].edge;
    if (a->type != b->type || a->rank() != b->rank()) {
      fail(ErrorCode::unsupported, "the branches give {} and {}", describe_type(*a), describe_type(*b));
    }
    Dims shape = a->shape;
    for (int axis = 0; axis < a->rank(); ++axis) {
      const Dim &x = a->shape[axis], &y = b->shape[axis];
      if (x == y) continue;
      const shape::Bounds bounds{std::max<std::int64_t>(0, std::min(x.bounds().min, y.bounds().min)),
                                 std::max(x.bounds().max, y.bounds().max)};
      const std::string name = fmt::format("branch{}_{}", condition->id, op.fresh.size());
      shape[axis] = op.fresh.emplace_back(graph.add_symbol(name, bounds, std::max(x.hint(), y.hint())));
    }
    op.results.push_back({a->type, std::move(shape)});
  }
  Edges operands{condition};
  operands.append_range(arguments);
  return results_of(graph.add(op, std::move(operands), no_result), op.results);
}

Edges loop(Loop loop, Edges operands) {
  Graph& graph = *operands.at(0)->graph;
  const Edge node = graph.add(loop, std::move(operands), no_result);
  std::vector<TensorType> types;
  for (int i = 0; i + 1 < std::ssize(loop.body->outputs()); ++i) {
    const Edge value = i < loop.carried ? loop.body->inputs()[i].edge : loop.body->outputs()[1 + i].edge;
    types.push_back({value->type, value->shape});
    if (i >= loop.carried) types.back().shape.insert(types.back().shape.begin(), loop.count);
  }
  return results_of(node, types);
}

}  // namespace stoker::ir
