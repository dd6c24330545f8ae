#include "cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace stoker::kernels {

void release_pages(std::span<std::byte> bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = bytes.data();
  std::size_t size = bytes.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size / page * page, MADV_DONTNEED);
}

std::byte* Arena::allocate(std::size_t size) {
  const std::scoped_lock lock(mutex_);
  size = (size / cache_line + 1) * cache_line;
  if (size > unused_.size()) {
    const std::size_t bytes = std::max(size, block_bytes_);
    unused_ = {blocks_.emplace_back(allocate_aligned(bytes, cache_line)).get(), bytes};
  }
  return std::exchange(unused_, unused_.subspan(size)).data();
}

}  // namespace stoker::kernels
