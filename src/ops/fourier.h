#pragma once

// The last axis of a signal holds a real number, or a real and an imaginary part.

#include "ops/common.h"

namespace stoker::ops {

/// The signal is cut or padded to `length` first. If `one_sided`, only the first length / 2 + 1 bins are
/// given.
Edge fourier_transform(Edge signal, int axis, const Dim& length, bool one_sided);
/// If `one_sided`, it takes those bins, and gives a real signal.
Edge inverse_fourier_transform(Edge spectrum, int axis, const Dim& length, bool one_sided);

/// The transform of each frame of `signal` [batch, time, parts], as [batch, frames, bins, 2]. `window` is
/// null or [length].
Edge short_time_fourier_transform(Edge signal, Edge window, const Dim& length, const Dim& step,
                                  bool one_sided);

/// An fp64 vector: constant - first * cos(a) + second * cos(2 a), where a goes once around the circle.
Edge cosine_window(Graph& graph, const Dim& length, bool is_periodic, double constant, double first,
                   double second);

}  // namespace stoker::ops
