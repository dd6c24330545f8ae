#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

#include "base/bytes.h"

namespace stoker::plan {

/// Every buffer that a plan places, in weights or scratch, starts at a multiple of this.
inline constexpr std::int64_t buffer_alignment = 256;

/// A weight of this size or more starts on a page, so that the CPU can release the pages of one that it has
/// repacked. A module's engines share such weights, so no step may count on what lies beside one.
inline constexpr std::int64_t large_weight_bytes = 64 << 10;
inline constexpr std::int64_t large_weight_alignment = 4096;

/// What kernels assume of the caller's buffers. One with less is staged.
inline constexpr std::int64_t binding_alignment = 16;

/// A plan as the compiler hands it over: the sections of its file, not yet joined.
struct Image {
  struct Weight {
    std::uint64_t offset;
    Bytes bytes;
  };

  /// A finished FlatBuffer whose root is a `Plan`.
  Bytes description;
  /// The cubins, which `Plan.kernels` locates.
  Bytes code;
  /// In rising order of offset. The gaps, up to `Plan.weight_bytes`, are zeros.
  std::vector<Weight> weights;
  /// The model's files, which the plan must not replace. They are no part of it.
  std::vector<std::filesystem::path> sources;
};

}  // namespace stoker::plan
