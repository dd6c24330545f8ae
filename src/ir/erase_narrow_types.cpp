#include "ir/erase_narrow_types.h"

#include <algorithm>

#include "base/data_type.h"

namespace stoker::ir {
namespace {

DataType erased(DataType type) { return is_narrow(type) ? DataType::uint8 : type; }

bool has_narrow_types(const Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const Node& node) {
    const auto* choice = node.as<If>();
    const auto* loop = node.as<Loop>();
    return is_narrow(node.type) || (loop && has_narrow_types(*loop->body)) ||
           (choice && (has_narrow_types(*choice->then_branch) || has_narrow_types(*choice->else_branch)));
  });
}

GraphPtr erased(const Graph& source);

Op erased(Op op) {
  if (auto* loop = std::get_if<Loop>(&op)) loop->body = erased(*loop->body);
  if (auto* choice = std::get_if<If>(&op)) {
    choice->then_branch = erased(*choice->then_branch);
    choice->else_branch = erased(*choice->else_branch);
    for (TensorType& result : choice->results) result.type = erased(result.type);
  }
  return op;
}

GraphPtr erased(const Graph& source) {
  const auto graph = source.create_related();
  graph->metadata = source.metadata;
  Edges copies;
  for (const Node& node : source.nodes()) {
    Edges operands;
    for (const Edge operand : node.operands) operands.push_back(copies[operand->id]);
    graph->origin = node.origin;
    const TensorType type{erased(node.type), node.shape};
    copies.push_back(node.is<Input>() ? graph->add_input(source.inputs()[node.as<Input>()->index].name, type)
                                      : graph->add(erased(node.op), operands, type));
  }
  for (const auto& [name, edge] : source.outputs()) graph->add_output(name, copies[edge->id]);
  return graph;
}

}  // namespace

GraphPtr erase_narrow_types(const Graph& graph) { return has_narrow_types(graph) ? erased(graph) : nullptr; }

}  // namespace stoker::ir
