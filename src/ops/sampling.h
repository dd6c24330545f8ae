#pragma once

// Reading [N, C, spatial...] at positions that come as data.

#include "ops/resize.h"
#include "ops/sweep.h"

namespace stoker::ops {

struct GridSampling {
  enum class Padding : std::uint8_t { zeros, border, reflection };

  Resizing::Filter filter = Resizing::Filter::linear;
  Padding padding = Padding::zeros;
  /// Whether -1 and 1 are the centres of the outer pixels, not their edges.
  bool align_corners = false;
};

/// `grid` is [N, result's spatial..., axes], with the last spatial axis first.
Edge grid_sample(Edge x, Edge grid, const GridSampling& how);
/// The grid that `theta` [N, axes, axes + 1] makes of an image with these spatial dimensions.
Edge affine_grid(Edge theta, const Dims& spatial, bool align_corners);

/// Boxes in a batch of images, each to be pooled into a grid of bins.
struct Regions {
  /// [count, 4]: x1, y1, x2, y2 in the pixels of the pooled tensor.
  Edge boxes;
  /// [count]: the image of each.
  Edge images;
  std::int64_t rows, columns;
};

struct RoiAlignment {
  /// Along each axis of a bin. With 0 it is about one for each pixel, and the run waits to learn the most.
  std::int64_t samples = 0;
  bool half_pixel = true;
  bool takes_maximum = false;
};

Edge roi_align(Edge x, const Regions& regions, const RoiAlignment& how);
Edge roi_max_pool(Edge x, const Regions& regions);

/// What each tap of a deformable convolution reads, as [N, C * taps, result's spatial...]. `offsets` is
/// [N, groups * taps * axes, result's spatial...], and `mask` is null or [N, groups * taps, result's
/// spatial...].
Edge deformed_taps(Edge x, Edge offsets, Edge mask, const Sweeps& sweeps, std::int64_t groups);

/// The convolution of those taps. The bias may be null.
Edge convolve_deformed(Edge taps, Edge weights, Edge bias, std::int64_t groups);

}  // namespace stoker::ops
