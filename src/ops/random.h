#pragma once

// Random numbers are a hash of a seed and of each element's position, so a seed gives the same ones on every
// run, device and number of threads. They are fp64 if `type` is, else fp32.

#include "ops/common.h"

namespace stoker::ops {

/// From 0 up to, but not including, 1.
Edge random_uniform(Graph& graph, DataType type, const Dims& shape, const Dim& seed);
/// With mean 0 and deviation 1.
Edge random_normal(Graph& graph, DataType type, const Dims& shape, const Dim& seed);

}  // namespace stoker::ops
