#pragma once

// Fourier transforms as matrix products, worked out in fp64. The last axis of a signal holds a real number,
// or a real and an imaginary part.

#include "ops/common.h"

namespace stoker::ops {

/// The signal is cut or padded to `length` first. If `one_sided`, only the first length / 2 + 1 bins are
/// given.
Edge fourier_transform(Edge signal, int axis, const Dim& length, bool one_sided);
/// If `one_sided`, it takes those bins, and gives a real signal.
Edge inverse_fourier_transform(Edge spectrum, int axis, const Dim& length, bool one_sided);

}  // namespace stoker::ops
