#pragma once

#include <vector>

#include "codegen/plan_builder.h"
#include "ir/graph.h"

namespace stoker::codegen {

/// A part of a model that needs no word from the host: a graph with no ReadDim, If or Loop, and no Assert
/// but those on data. Its inputs and outputs are dense and row-major, and no two of their buffers overlap.
/// An output may be any node, even an input, a constant or another output.
struct Stretch {
  ir::GraphPtr graph;
  std::vector<BufferId> inputs, outputs;
};

/// Turns stretches into steps for one kind of device.
class Target {
 public:
  virtual ~Target() = default;

  /// Gives the steps in an order in which they can run.
  virtual std::vector<Step> lower(const Stretch& stretch, PlanBuilder& plan) = 0;
};

}  // namespace stoker::codegen
