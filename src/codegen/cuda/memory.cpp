#include "codegen/cuda/memory.h"

#include "eval/evaluate.h"
#include "ir/builder.h"

namespace stoker::codegen::cuda {

Memory::Memory(const ir::Graph& graph, const Stretch& stretch, const Fusion& fusion, PlanBuilder& plan)
    : fusion_(fusion), plan_(plan) {
  for (std::size_t i = 0; i < stretch.inputs.size(); ++i) {
    const ir::Edge input = graph.inputs()[i].edge;
    places_.emplace(input->id, Place{stretch.inputs[i], input->type});
  }
  for (std::size_t i = 0; i < stretch.outputs.size(); ++i) {
    const ir::Edge output = graph.outputs()[i].edge;
    if (!output->is<ir::Constant>()) places_.emplace(output->id, Place{stretch.outputs[i], output->type});
  }
}

Place Memory::place(ir::Edge node) {
  if (const auto found = places_.find(node->id); found != places_.end()) return found->second;
  const DataType type = fusion_.stored_type(node);
  if (const Fusion::Host* host = fusion_.host_of(node))
    return {place(host->concat).buffer, type, host->columns};
  if (node->is<ir::Constant>()) return arranged(node, "plain", [&](ir::Edge x) { return ir::cast(x, type); });
  const BufferId buffer = plan_.temporary(node->elements() * static_cast<std::int64_t>(size_of(type)));
  return places_.emplace(node->id, Place{buffer, type}).first->second;
}

Place Memory::arranged(ir::Edge constant, const std::string& form,
                       const std::function<ir::Edge(ir::Edge)>& arrange) {
  const auto [entry, is_new] = arranged_.try_emplace({constant->id, form});
  if (is_new) {
    ir::Graph graph;
    const ir::Edge result = eval::fold(arrange(ir::copy_node(graph, constant, {})));
    entry->second = {plan_.weight(result->as<ir::Constant>()->bytes), result->type};
  }
  return entry->second;
}

}  // namespace stoker::codegen::cuda
