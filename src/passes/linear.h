#pragma once

#include "ir/graph.h"

namespace stoker::passes {

/// Whether `x` is a float MatMul or Conv whose weights are one fixed matrix or filter.
bool is_linear_layer(ir::Edge x);

/// Whether `x` is fixed and has one value, or one for each element of `layer`'s last axis.
bool is_per_channel(ir::Edge x, ir::Edge layer);

}  // namespace stoker::passes
