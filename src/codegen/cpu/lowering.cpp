#include "codegen/cpu/lowering.h"

#include <algorithm>

#include "base/error.h"
#include "ir/print.h"

namespace stoker::codegen::cpu {

Lowering::Lowering(const Stretch& stretch, PlanBuilder& plan, const Rounding& rounding)
    : stretch_(stretch),
      plan_(plan),
      rounding_(rounding),
      uses_(*stretch.graph),
      fusion_(*stretch.graph, uses_),
      steps_(plan),
      placement_(stretch, uses_, steps_) {}

std::vector<Step> Lowering::run() && {
  for (const ir::Node& node : stretch_.graph->nodes()) {
    if (uses_.is_live(&node) && !node.is<ir::Input, ir::Constant>()) lower_node(&node);
  }
  for (std::size_t i = 0; i < stretch_.outputs.size(); ++i) {
    const Edge output = stretch_.graph->outputs()[i].edge;
    steps_.origins = {output->origin};
    steps_.copy(placement_.view(output), View::dense(stretch_.outputs[i], output->type, output->shape));
  }
  return std::move(steps_).finish();
}

void Lowering::lower_node(Edge node) {
  steps_.origins = {node->origin};
  if (const Group* group = fusion_.group_of(node)) {
    if (group->root() != node) return;
    steps_.origins.clear();
    for (const Edge member : group->members) {
      if (!std::ranges::contains(steps_.origins, member->origin)) steps_.origins.push_back(member->origin);
    }
    return placement_.set_view(node, lower(*group));
  }
  if (const auto* check = node->as<ir::Assert>()) {
    steps_.add(plan::CpuOperation::check, {}, {operand(node, 0)}).message = plan_.message(check->message);
    return;
  }
  const auto lower_kind = [&](const auto& op) -> View {
    if constexpr (requires { this->lower(node, op); }) return lower(node, op);
    fail(ErrorCode::internal, "a {} node cannot be part of a stretch", ir::kind_name(node->op));
  };
  placement_.set_view(node, std::visit(lower_kind, node->op));
}

std::uint32_t Lowering::index_message(const std::string& origin) {
  return plan_.message((origin.empty() ? "" : "node \"" + origin + "\": ") + "an index is out of range");
}

std::uint8_t combining_opcode(ir::Reduction reduction, DataType type) {
  using enum ir::Opcode;
  const bool is_bool = type == DataType::boolean;
  const std::array opcodes{add, mul, is_bool ? bit_and : min, is_bool ? bit_or : max};
  return static_cast<std::uint8_t>(opcodes[static_cast<int>(reduction)]);
}

std::vector<plan::CpuSliding> describe(std::span<const ir::Sliding> axes) {
  std::vector<plan::CpuSliding> sliding;
  for (const ir::Sliding& axis : axes)
    sliding.emplace_back(axis.size, axis.stride, axis.dilation, axis.before);
  return sliding;
}

}  // namespace stoker::codegen::cpu
