#pragma once

// Pooling on [N, C, spatial...].

#include "ops/sweep.h"

namespace stoker::ops {

struct Pooling {
  Sweeps sweeps;
  /// Keeps a last window that hangs over the padding's end, unless it starts within the padding.
  bool ceil_mode = false;
};

Edge max_pool(Edge x, const Pooling& pooling);
/// The row-major position of each window's first maximum among the spatial elements of its channel.
Edge max_pool_positions(Edge x, const Pooling& pooling);
Edge average_pool(Edge x, const Pooling& pooling, bool count_padding);
Edge lp_pool(Edge x, const Pooling& pooling, double p);

/// The sum of each window.
Edge sum_pool(Edge x, const Pooling& pooling);

// These divide the last axes into `bins` that cover them, and overlap where the division is not exact.

Edge adaptive_average_pool(Edge x, const Dims& bins);
/// Gives the maxima, and their positions as `max_pool_positions` counts them.
Edges adaptive_max_pool(Edge x, const Dims& bins);

}  // namespace stoker::ops
