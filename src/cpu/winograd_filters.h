#pragma once

// The filters' side of Winograd's method.

#include <vector>

#include "cpu/layout.h"

namespace stoker::kernels {

inline constexpr Index filter_taps = 9;

/// `from` has a plane of `count` weights for each tap, and `to` one for each transform, `pitch` apart.
void transform_filters(float* to, Index pitch, const float* from, Index count, Index m, Index stride);

/// A position in a square, and the plane of transformed filters that it meets.
struct Meeting {
  Index plane, position;
  auto operator<=>(const Meeting&) const = default;
};

/// In the order of the planes. With a stride, all the odd positions along an axis meet the middle tap.
std::vector<Meeting> list_meetings(Index m, Index stride);

}  // namespace stoker::kernels
