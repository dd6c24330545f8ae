#pragma once

#include "ir/graph.h"

namespace stoker::compile {

/// Whether two imports of one file have given the same live nodes.
bool are_same(const ir::Graph& a, const ir::Graph& b);

}  // namespace stoker::compile
