#pragma once

// PyTorch packs sequences of falling lengths as the rows of each time in turn, and the number of those rows.

#include "import/torch/call.h"

namespace stoker::torch {

/// Between the call's order of the first two axes and [time, batch].
inline Edge swapped_if_batch_first(Call& in, Edge x) {
  return in.flag("batch_first") ? move_axis(x, 0, 1) : x;
}

/// Where the rows of packed data lie among [time, batch].
class Packing {
 public:
  static Packing of_lengths(Edge lengths, const Dim& longest);
  static Packing of_batch_sizes(Edge batch_sizes, const Dim& batch);

  Edge lengths() const;
  Edge batch_sizes() const;

  /// From and to [time, batch, ...].
  Edge pack(Edge padded) const;
  Edge unpack(Edge data, double fill) const;

 private:
  explicit Packing(Edge is_present) : is_present_(is_present) {}

  /// [time, batch].
  Edge is_present_;
};

}  // namespace stoker::torch
