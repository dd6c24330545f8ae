#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <vector>

#include "base/aligned_bytes.h"

namespace stoker::kernels {

inline constexpr std::size_t cache_line = 64;

/// Gives the whole pages among these bytes back to the system. What they held is lost, but they can be
/// written again.
void release_pages(std::span<std::byte> bytes);

/// Takes the lines from other cores' caches ahead of the stores. A prefetch for reading would only share
/// them.
inline void prefetch_for_writing(const float* start, std::ptrdiff_t count) {
#pragma GCC unroll 4
  for (std::ptrdiff_t i = 0; i < count; i += cache_line / sizeof(float)) {
#ifdef __x86_64__
    // Compilers give this only under a flag, though processors without it ignore it.
    asm("prefetchw %0" : : "m"(start[i]));
#else
    __builtin_prefetch(start + i, 1);
#endif
  }
}

/// Memory that is only freed all at once. Small pieces share huge pages, which are far cheaper to touch for
/// the first time and to stream through. Any thread may call it.
class Arena {
 public:
  /// Pages that are never touched cost nothing, so `block_bytes` may be generous.
  explicit Arena(std::size_t block_bytes = 0) : block_bytes_(block_bytes) {}

  /// Aligned to a cache line.
  std::byte* allocate(std::size_t size);

 private:
  std::mutex mutex_;
  std::size_t block_bytes_;
  std::vector<AlignedBytes> blocks_;
  std::span<std::byte> unused_;
};

template <class T>
T* as(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

template <class T>
const T* as(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

}  // namespace stoker::kernels
