#pragma once

#include <vector>

#include "base/bytes.h"
#include "ir/graph.h"

namespace stoker::eval {

/// Whether `x` has a fixed shape and depends on constants alone.
inline bool is_computable(ir::Edge x) { return x->is_fixed; }

/// These nodes and all that they depend on, in their graph's order.
ir::Edges closure_of(const ir::Edges& roots);

/// Whether a `Budget` covers a computable node and all that it depends on.
bool is_affordable(ir::Edge x);

/// The dense elements of computable nodes of one graph, worked out by one run of a CPU plan.
std::vector<Bytes> evaluate(const ir::Edges& nodes);

/// A Constant with the value of a computable node. One that is not affordable is an error.
ir::Edge fold(ir::Edge x);

}  // namespace stoker::eval
