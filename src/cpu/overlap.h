#pragma once

#include <array>

#include "cpu/loops.h"

namespace stoker::kernels {

/// Low y, low x, high y, high x and the area.
using Box = std::array<float, 5>;

/// Whether a box in the first `count` columns of `kept` overlaps `box` by more than `threshold`.
bool is_covered(const Box& box, Tile kept, Index count, float threshold);

}  // namespace stoker::kernels
