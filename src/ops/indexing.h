#pragma once

// Negative indices count from the end, and one that is out of range fails the run.

#include <optional>

#include "ops/common.h"

namespace stoker::ops {

/// Replaces an axis of `x` by the axes of `indices`.
Edge take(Edge x, Edge indices, int axis);
/// The result has the shape of `indices`, which picks along one axis and may be shorter along the others.
Edge take_along(Edge x, Edge indices, int axis);
/// The last axis of `indices` holds coordinates in `x`, after `batch` axes that the two share.
Edge take_points(Edge x, Edge indices, int batch = 0);

/// A copy of `x` with `updates` written where `take_along` would read.
Edge put_along(Edge x, Edge indices, Edge updates, int axis, std::optional<Reduction> reduction = {});
/// A copy of `x` with `updates` written where `take_points` would read.
Edge put_points(Edge x, Edge indices, Edge updates, std::optional<Reduction> reduction = {});

/// Bools with a new axis of size `depth`, true at each index. An index out of range marks nothing.
Edge one_hot(Edge indices, const Dim& depth, int axis);

/// Reverses the first lengths[b] steps of each sample b.
Edge reverse_sequences(Edge x, Edge lengths, int time_axis, int batch_axis);

}  // namespace stoker::ops
