#pragma once

#include <cstddef>

#include "cpu/layout.h"
#include "cpu/loops.h"

namespace stoker::kernels {

/// What is done to sums of fp32 before they leave the registers, in this order.
struct Finish {
  /// An element for each column, or null.
  std::byte* bias = nullptr;
  /// Its data may be null.
  Tile residual{};
  bool has_low = false, has_high = false;
  float low = 0, high = 0;
};

/// Where a contraction's sums go.
struct Output {
  Tile tile;
  /// Whether they are added to what the tile holds.
  bool accumulates = false;
  Finish finish;
};

}  // namespace stoker::kernels
