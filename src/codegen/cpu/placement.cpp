#include "codegen/cpu/placement.h"

#include "codegen/cpu/fusion.h"

namespace stoker::codegen::cpu {
namespace {

// Halves that were computed stay in fp32. Those that were only moved keep their size and their bits.
DataType concat_type(const ir::Node& concat) {
  const ir::Edge part = concat.operands[0];
  return part->is<ir::Map, ir::MatMul, ir::Conv>() ? computed_type(part) : concat.type;
}

}  // namespace

Placement::Placement(const Stretch& stretch, const ir::Uses& uses, StepWriter& steps)
    : steps_(steps), views_(stretch.graph->nodes().size()), destinations_(views_.size()) {
  const ir::Graph& graph = *stretch.graph;
  for (std::size_t i = 0; i < stretch.inputs.size(); ++i) {
    const ir::Edge input = graph.inputs()[i].edge;
    set_view(input, View::dense(stretch.inputs[i], input->type, input->shape));
  }
  for (std::size_t i = 0; i < stretch.outputs.size(); ++i) {
    const ir::Edge output = graph.outputs()[i].edge;
    offer(output, View::dense(stretch.outputs[i], output->type, output->shape));
  }

  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    std::optional<View>& whole = destinations_[node->id];
    if (node->is<ir::Reshape>() && whole) offer(node->operands[0], whole->reshaped(node->operands[0]->shape));
    const auto* concat = node->as<ir::Concat>();
    if (concat == nullptr || !uses.is_live(&*node)) continue;
    if (!whole) whole = joined_destinations(*node, concat->axis);
    if (!whole) whole = steps.temporary(concat_type(*node), node->shape);
    Dim start = 0;
    for (const ir::Edge part : node->operands) {
      offer(part, whole->sliced(concat->axis, start, part->shape[concat->axis]));
      start = start + part->shape[concat->axis];
    }
  }
}

// Where the parts already lie side by side in a later Concat, as in a stack of features that keeps growing.
std::optional<View> Placement::joined_destinations(const ir::Node& concat, int axis) const {
  std::optional<View> whole = destination(concat.operands[0]);
  if (!whole || whole->type != concat_type(concat)) return std::nullopt;
  whole->shape = concat.shape;
  Dim start = 0;
  for (const ir::Edge part : concat.operands) {
    const std::optional<View>& place = destination(part);
    if (!place || !place->is_same(whole->sliced(axis, start, part->shape[axis]))) return std::nullopt;
    start = start + part->shape[axis];
  }
  return whole;
}

void Placement::offer(ir::Edge node, const std::optional<View>& destination) {
  if (!destinations_[node->id]) destinations_[node->id] = destination;
}

const View& Placement::view(ir::Edge node) {
  std::optional<View>& view = views_[node->id];
  if (!view) view = steps_.weight(node->type, node->shape, node->as<ir::Constant>()->bytes);
  return *view;
}

View Placement::allocate(ir::Edge node, DataType type, bool (View::*suits)() const) {
  const std::optional<View>& wanted = destination(node);
  return wanted && wanted->type == type && (*wanted.*suits)() ? *wanted : steps_.temporary(type, node->shape);
}

}  // namespace stoker::codegen::cpu
