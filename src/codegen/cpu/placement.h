#pragma once

#include <optional>
#include <vector>

#include "codegen/cpu/step_writer.h"
#include "codegen/cpu/view.h"
#include "codegen/target.h"
#include "ir/rewrite.h"

namespace stoker::codegen::cpu {

/// Where each node's result lies. One of a half type may lie there in fp32.
class Placement {
 public:
  Placement(const Stretch& stretch, const ir::Uses& uses, StepWriter& steps);

  /// For a node that has been lowered, an input or a constant.
  const View& view(ir::Edge node);
  void set_view(ir::Edge node, View view) { views_[node->id] = std::move(view); }

  /// Where the result would spare a copy: in an output's buffer, or in its part of a Concat.
  const std::optional<View>& destination(ir::Edge node) const { return destinations_[node->id]; }
  /// The destination if it has this type and suits, or else a temporary.
  View allocate(ir::Edge node, DataType type, bool (View::*suits)() const = &View::is_dense);

 private:
  std::optional<View> joined_destinations(const ir::Node& concat, int axis) const;
  void offer(ir::Edge node, const std::optional<View>& destination);

  StepWriter& steps_;
  std::vector<std::optional<View>> views_, destinations_;
};

}  // namespace stoker::codegen::cpu
