#pragma once

#include "ops/common.h"

namespace stoker::ops {

/// How a window slides along one axis: an `ir::Sliding` whose padding may depend on symbols.
struct Sweep {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  std::int64_t dilation = 1;
  Dim before = 0;
  Dim after = 0;

  /// How many positions one window spans.
  std::int64_t extent() const { return (size - 1) * dilation + 1; }
  /// How many whole windows fit along an axis of this length.
  Dim count(const Dim& length) const { return (length + before + after - extent()) / stride + 1; }
};

/// One for each spatial axis. Those are the last axes of [N, C, spatial...].
using Sweeps = std::vector<Sweep>;

/// The spatial dimensions of a convolution's weights.
Integers kernel_of(Edge weights);

/// The sweeps along the axes of `x` from `first` on, as the IR takes them. Padding that it cannot take is
/// added to `x` instead, with this fill.
std::vector<ir::Sliding> settle_padding(Edge& x, int first, const Sweeps& sweeps, Edge fill);

/// [count, size]: where each tap of each window lies in the padded axis.
Edge tap_positions(Graph& graph, const Sweep& sweep, const Dim& length);

/// Replaces an axis by two: the windows, and the taps of each.
Edge unfold(Edge x, int axis, const Sweep& sweep, Edge fill);

}  // namespace stoker::ops
