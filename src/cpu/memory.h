#pragma once

#include <cstddef>
#include <span>

#include "base/aligned_bytes.h"

namespace stoker::kernels {

inline constexpr std::size_t cache_line = 64;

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
