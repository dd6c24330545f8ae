#pragma once

// Choosing elements by their values. All positions are int64.

#include "ops/common.h"

namespace stoker::ops {

/// Where the `count` largest or smallest elements are along an axis, best first, and ties in their order.
Edge top_positions(Edge x, int axis, const Dim& count, bool largest);

/// Where the true elements of a bool vector are. The run waits to learn how many there are.
Edge true_positions(Edge mask);
/// [rank, count]: the coordinates of the elements that are not zero, in row-major order.
Edge nonzero(Edge x);

/// Each position of a vector of `counts`, that many times. They add up to `total`.
Edge repeated_positions(Edge counts, const Dim& total);

/// The sets of equal slices of a tensor.
struct Groups {
  /// For each group, its first slice and how many it has.
  Edge firsts, counts;
  /// For each slice, its group.
  Edge membership;
};

/// Whether one NaN counts as equal to another.
enum class Nans : std::uint8_t { equal, distinct };

/// Each group is a run of equal neighbours.
Groups group_neighbours(Edge x, int axis, Nans nans);
/// The groups are in rising order if `sorted`, else in order of first occurrence.
Groups group_equal(Edge x, int axis, bool sorted, Nans nans);

}  // namespace stoker::ops
