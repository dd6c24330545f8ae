#pragma once

// The pixels of [N, C, spatial...] around a position, and their weights.

#include "ops/resize.h"

namespace stoker::ops {

struct GridSampling {
  enum class Padding : std::uint8_t { zeros, border, reflection };

  Resizing::Filter filter = Resizing::Filter::linear;
  Padding padding = Padding::zeros;
  /// Whether -1 and 1 are the centres of the outer pixels, not their edges.
  bool align_corners = false;
};

/// A pixel along one axis.
struct Tap {
  /// An int64 within the axis.
  Edge index;
  Edge weight;
  /// False where the pixel lies beyond the image. Null if none can.
  Edge counts;
};
using Taps = std::vector<Tap>;

/// `position` is in pixels.
Taps filter_taps(Edge position, const Dim& length, const GridSampling& how);

/// The sum, or the largest, of the weighted pixels for each choice of a tap on every spatial axis. `image`
/// and the taps broadcast together, and the result has their shape and then the channels.
Edge read_taps(Edge x, Edge image, const std::vector<Taps>& axes, Reduction reduction = Reduction::sum);

}  // namespace stoker::ops
