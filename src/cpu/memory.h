#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace stoker::kernels {

inline constexpr std::size_t cache_line = 64;

struct AlignedDelete {
  void operator()(std::byte* bytes) const { operator delete(bytes, std::align_val_t{cache_line}); }
};

using AlignedBytes = std::unique_ptr<std::byte, AlignedDelete>;

/// Uninitialised bytes that start on a cache line.
inline AlignedBytes allocate(std::size_t size) {
  return AlignedBytes(static_cast<std::byte*>(operator new(size, std::align_val_t{cache_line})));
}

template <class T>
T* as(std::byte* bytes) {
  return reinterpret_cast<T*>(bytes);
}

template <class T>
const T* as(const std::byte* bytes) {
  return reinterpret_cast<const T*>(bytes);
}

}  // namespace stoker::kernels
