#pragma once

#include "ir/graph.h"

namespace stoker::ir {

/// Adds the primitives that define a Softmax, Normalize or Attention to its graph. A target that has no
/// kernel for a composite runs these, and one that has is tested against them.
Edge expand(Edge composite);

}  // namespace stoker::ir
