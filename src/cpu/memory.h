#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <span>

namespace stoker::kernels {

inline constexpr std::size_t cache_line = 64;

struct AlignedDelete {
  void operator()(std::byte* bytes) const { std::free(bytes); }
};

using AlignedBytes = std::unique_ptr<std::byte, AlignedDelete>;

/// Uninitialised bytes that start on a cache line.
AlignedBytes allocate(std::size_t size);

/// Gives the whole pages among these bytes back to the system. What they held is lost, but they can be
/// written again.
void release_pages(std::span<std::byte> bytes);

template <class T>
T* as(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

template <class T>
const T* as(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

}  // namespace stoker::kernels
