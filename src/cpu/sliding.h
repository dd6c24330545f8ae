#pragma once

#include <algorithm>

#include "base/integer.h"
#include "cpu/layout.h"

namespace stoker::kernels {

/// Tap t of output i is at i * stride + t * dilation - before.
struct Sliding {
  Index size, stride, dilation, before;
};

/// The positions i, from `begin` up to `end`, for which start + i * step lies within an axis.
struct Within {
  Within(Index start, Index step, Index count, Index axis_size)
      : begin(start < 0 ? ceil_div(-start, step) : 0),
        end(start < axis_size ? std::min(count, ceil_div(axis_size - start, step)) : 0) {}

  Index begin, end;
};

}  // namespace stoker::kernels
