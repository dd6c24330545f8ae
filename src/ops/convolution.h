#pragma once

// Convolutions on [N, C, spatial...]. A bias may be null.

#include "ops/sweep.h"

namespace stoker::ops {

/// `weights` is [O, C / groups, taps...].
Edge convolve(Edge x, Edge weights, Edge bias, const Sweeps& sweeps, std::int64_t groups = 1);

/// `weights` is [C, O / groups, taps...]. A sweep's padding is cropped from the result, and where it is
/// negative extends it.
Edge convolve_transposed(Edge x, Edge weights, Edge bias, const Sweeps& sweeps, std::int64_t groups = 1);

/// Sums the windows in [N, C * taps, windows] into an image [N, C, extents...].
Edge fold_windows(Edge x, const Dims& extents, const Sweeps& sweeps);

}  // namespace stoker::ops
