#pragma once

// Pooling boxes of [N, C, H, W].

#include "ops/common.h"

namespace stoker::ops {

/// Boxes in a batch of images, each to be pooled into a grid of bins.
struct Regions {
  /// [count, 4]: x1, y1, x2, y2 in the pixels of the pooled tensor.
  Edge boxes;
  /// [count]: the image of each.
  Edge images;
  std::int64_t rows, columns;
};

struct RoiAlignment {
  /// Along each axis of a bin. With 0 it is about one for each pixel, and the run waits to learn how many
  /// that makes.
  std::int64_t samples = 0;
  bool half_pixel = true;
  bool takes_maximum = false;
};

Edge roi_align(Edge x, const Regions& regions, const RoiAlignment& how);
Edge roi_max_pool(Edge x, const Regions& regions);

}  // namespace stoker::ops
