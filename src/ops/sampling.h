#pragma once

// Reading [N, C, spatial...] at positions that come as data.

#include "ops/sweep.h"
#include "ops/taps.h"

namespace stoker::ops {

/// `grid` is [N, result's spatial..., axes], with the last spatial axis first.
Edge grid_sample(Edge x, Edge grid, const GridSampling& how);
/// The grid that `theta` [N, axes, axes + 1] makes of an image with these spatial dimensions.
Edge affine_grid(Edge theta, const Dims& spatial, bool align_corners);

/// What each tap of a deformable convolution reads, as [N, C * taps, result's spatial...]. `offsets` is
/// [N, groups * taps * axes, result's spatial...], and `mask` is null or [N, groups * taps, result's
/// spatial...].
Edge deformed_taps(Edge x, Edge offsets, Edge mask, const Sweeps& sweeps, std::int64_t groups);

/// The convolution of those taps. The bias may be null.
Edge convolve_deformed(Edge taps, Edge weights, Edge bias, std::int64_t groups);

}  // namespace stoker::ops
