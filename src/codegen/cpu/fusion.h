#pragma once

#include <vector>

#include "ir/graph.h"
#include "ir/rewrite.h"

namespace stoker::codegen::cpu {

/// Nodes that become one step. Only the last member is used outside the group.
struct Group {
  /// A MatMul, Conv or Normalize in fp32 whose result the other members carry on from, or null.
  ir::Edge anchor;
  /// In the graph's order. All but the anchor are Maps, or Reshapes that keep the last axis.
  ir::Edges members;

  ir::Edge root() const { return members.back(); }
  /// How many more values its program is sure to have room for.
  std::size_t spare_values() const;
};

/// fp32 for the half types.
DataType arithmetic_type(DataType type);

/// The type in which a node that computes leaves its result. Only casts round to a half type.
DataType computed_type(ir::Edge node);

/// Gives every live Map, MatMul, Conv and Normalize a group.
class Fusion {
 public:
  Fusion(const ir::Graph& graph, const ir::Uses& uses);

  /// Null for a node that is in no group.
  const Group* group_of(ir::Edge node) const {
    return indices_[node->id] < 0 ? nullptr : &groups_[indices_[node->id]];
  }

 private:
  int common_group(ir::Edge node) const;
  void start_group(const ir::Edges& members);
  void join(ir::Edge node, int group);
  void place(ir::Edge node);
  void split_off(ir::Edge anchor, int group);

  const ir::Uses& uses_;
  std::vector<Group> groups_;
  std::vector<int> indices_;
};

}  // namespace stoker::codegen::cpu
