#pragma once

#include "ir/graph.h"

namespace stoker::ir {

inline constexpr int max_rank = 32;

/// Throws an `invalid_model` error unless the node's operands, attributes and result fit together.
/// Every node passes through here as it is added, so no graph is ever invalid.
void verify(const Node& node);

/// Throws unless `edge` is a node of `graph`.
void verify_membership(const Graph& graph, Edge edge);

}  // namespace stoker::ir
