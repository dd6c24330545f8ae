#pragma once

#include "codegen/cuda/arithmetic.h"
#include "codegen/cuda/fusion.h"
#include "codegen/cuda/hardware.h"
#include "codegen/cuda/memory.h"
#include "codegen/cuda/workload.h"
#include "codegen/plan_builder.h"

namespace stoker::codegen::cuda {

/// A group of nodes, and all that the writer of its kernel needs.
struct Site {
  Group group;
  const Fusion& fusion;
  const Hardware& hardware;
  const Arithmetic& arithmetic;
  Memory& memory;
  PlanBuilder& plan;
  /// Gives the sizes to choose a kernel for. Every candidate must be right for all other sizes too.
  const Workload& typical;

  const ir::Node& anchor() const { return *group.anchor; }
};

}  // namespace stoker::codegen::cuda
