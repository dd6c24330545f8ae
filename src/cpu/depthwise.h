#pragma once

#include <optional>
#include <span>
#include <vector>

#include "cpu/kernels.h"
#include "cpu/output.h"

namespace stoker::kernels {

/// For a convolution of fp32 whose groups keep their size, and are single channels or share a vector evenly.
/// Otherwise nothing.
std::optional<Kernel> make_depthwise(const Contraction& contraction, const std::vector<Sliding>& sliding,
                                     Index groups);

/// One line of the result: all the pixels along its last spatial axis.
struct DepthwiseLine {
  /// Evenly spaced pixels of x, over which some adjacent taps slide. Those from `begin` up to `end` exist.
  struct Strip {
    /// From `x` to the strip's pixel 0, in bytes.
    Index offset;
    Index begin, end;
    Index first_tap;
  };

  const std::byte* x;
  std::span<const Strip> strips;
  /// The bytes between the pixels of a strip.
  Index step;
  /// [vectors of channels, taps, group_size, lanes].
  const float* weights;
  Index taps, group_size;
  Output output;
  Region region;
};

using DepthwiseRoutine = void (*)(const DepthwiseLine&);

/// The routine for strips with this many taps and this stride, or null. There is always one for 1 and 1.
DepthwiseRoutine find_depthwise_routine(Index taps, Index stride, Index group_size);

}  // namespace stoker::kernels
