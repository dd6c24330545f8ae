#pragma once

#include "ops/common.h"

namespace stoker::ops {

/// Edges here are scalars.
struct Suppression {
  /// How many boxes to keep of each image and class, as an int64.
  Edge most;
  /// A box goes if its intersection over union with a better one is above this.
  Edge overlap;
  /// Null, or what a score must be above.
  Edge least_score;
  /// Whether boxes are a centre and a size, not two opposite corners.
  bool is_centered = false;
};

/// Greedy non-maximum suppression of `boxes` [images, count, 4] by `scores` [images, classes, count]. Gives
/// an int64 row (image, class, box) for each that is kept: by image, then class, then falling score.
Edge suppress_overlaps(Edge boxes, Edge scores, const Suppression& how);

}  // namespace stoker::ops
