#include "cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <memory>

namespace stoker::kernels {

void release_pages(std::span<std::byte> bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = bytes.data();
  std::size_t size = bytes.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size / page * page, MADV_DONTNEED);
}

}  // namespace stoker::kernels
