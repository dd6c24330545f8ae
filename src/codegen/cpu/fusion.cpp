#include "codegen/cpu/fusion.h"

#include <algorithm>

#include "base/data_type.h"
#include "scalar/program.h"

namespace stoker::codegen::cpu {
namespace {

using ir::Edge;
using ir::Edges;

// A program takes at most this many for each member, and two for its result.
constexpr std::size_t member_values = 6;
constexpr std::size_t most_members = 20;

bool is_heavy(Edge node) { return node->is<ir::MatMul, ir::Conv, ir::Normalize>(); }

bool can_anchor(Edge node) {
  if (const auto* norm = node->as<ir::Normalize>(); norm && norm->axis != node->rank() - 1) return false;
  return is_heavy(node) && computed_type(node) == DataType::fp32;
}

// Exporters flatten the rows of a linear layer, and restore them between its bias and what follows.
bool restores_rows(Edge node, const ir::Uses& uses) {
  if (!node->is<ir::Reshape>()) return false;
  const Edge x = node->operands[0];
  return (x->is<ir::Map>() || can_anchor(x)) && uses.only_user(x) && x->rank() > 0 && node->rank() > 0 &&
         x->shape.back() == node->shape.back();
}

}  // namespace

std::size_t Group::spare_values() const {
  return scalar::Program::max_values - member_values * members.size() - 2;
}

DataType arithmetic_type(DataType type) { return is_half(type) ? DataType::fp32 : type; }

DataType computed_type(Edge node) {
  const bool is_exact = node->is_map(ir::Opcode::cast) || node->is_map(ir::Opcode::bitcast);
  return is_exact ? node->type : arithmetic_type(node->type);
}

// Groups grow from their roots towards the inputs.
Fusion::Fusion(const ir::Graph& graph, const ir::Uses& uses)
    : uses_(uses), indices_(graph.nodes().size(), -1) {
  for (auto node = graph.nodes().rbegin(); node != graph.nodes().rend(); ++node) {
    if (uses.is_live(&*node)) place(&*node);
  }
  for (Group& group : groups_) std::ranges::reverse(group.members);
}

// The group that has room for the node, and holds all that use it, each of its elements once. Otherwise -1.
int Fusion::common_group(Edge node) const {
  if (uses_.is_output(node)) return -1;
  const int group = indices_[uses_.users(node).front()->id];
  for (const Edge user : uses_.users(node)) {
    if (indices_[user->id] != group || is_heavy(user) || (user->is<ir::Map>() && user->shape != node->shape))
      return -1;
  }
  return group >= 0 && groups_[group].members.size() < most_members ? group : -1;
}

void Fusion::join(Edge node, int group) {
  indices_[node->id] = group;
  groups_[group].members.push_back(node);
  if (is_heavy(node)) groups_[group].anchor = node;
}

void Fusion::start_group(const Edges& members) {
  groups_.emplace_back();
  for (auto member = members.rbegin(); member != members.rend(); ++member) {
    join(*member, static_cast<int>(groups_.size()) - 1);
  }
}

void Fusion::place(Edge node) {
  const bool needs_group = node->is<ir::Map>() || is_heavy(node);
  if (!needs_group && !restores_rows(node, uses_)) return;
  const int group = common_group(node);
  if (group < 0 || (is_heavy(node) && !can_anchor(node))) {
    if (needs_group) start_group({node});
  } else if (is_heavy(node) &&
             (groups_[group].anchor || computed_type(groups_[group].members.front()) != DataType::fp32)) {
    split_off(node, group);
  } else {
    join(node, group);
  }
}

// Gives an anchor that cannot join its users' group one of its own, with the members that follow from it
// alone.
void Fusion::split_off(Edge anchor, int group) {
  Edges chain{anchor};
  Edges& members = groups_[group].members;
  while (const Edge next = uses_.only_user(chain.back())) {
    const auto is_member = [&](Edge operand) { return indices_[operand->id] == group; };
    if (next == members.front() || computed_type(next) != DataType::fp32 ||
        std::ranges::any_of(next->operands, is_member))
      break;
    indices_[next->id] = -1;
    std::erase(members, next);
    chain.push_back(next);
  }
  start_group(chain);
}

}  // namespace stoker::codegen::cpu
