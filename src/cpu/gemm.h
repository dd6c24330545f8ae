#pragma once

#include <functional>

#include "cpu/kernels.h"

namespace stoker::kernels {

/// A contraction as a product of matrices: rows of x, found through pointers, times packed weights.
struct Gemm {
  /// Fills `starts` as `Product::a` for some rows of the result. Segments may be put together in `memory`.
  using Locate =
      std::function<void(const std::byte** starts, std::byte* memory, std::byte* x, Index row, Index rows)>;

  Locate locate;
  /// Where `locate` starts the segments that are all zeros, if there can be any.
  const std::byte* padding = nullptr;
  /// The memory that `locate` needs for each row.
  Index row_bytes = 0;
  /// A row of x has this many segments, each of `depth` elements that are `step` bytes apart.
  Index segments = 1, depth, step;
  /// The weights as [batch..., segments * depth, columns], with the result's batch dimensions.
  Layout weights;
  /// Each group of columns reads its own `depth` elements of a segment.
  Index groups = 1;
};

Kernel make_gemm(const Contraction& contraction, const Gemm& gemm);

}  // namespace stoker::kernels
