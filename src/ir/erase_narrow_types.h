#pragma once

#include "ir/graph.h"

namespace stoker::ir {

/// A copy with uint8 in place of each narrow type, or null if the graph has none. Such elements are only
/// moved and bitcast, so no target need know of them.
GraphPtr erase_narrow_types(const Graph& graph);

}  // namespace stoker::ir
