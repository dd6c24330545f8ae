#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

namespace stoker {

struct AlignedDelete {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};

using AlignedBytes = std::unique_ptr<std::byte, AlignedDelete>;

/// Uninitialised host memory. It is never null.
AlignedBytes allocate_aligned(std::size_t size, std::size_t alignment);

}  // namespace stoker
