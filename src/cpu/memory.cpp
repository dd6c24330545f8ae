#include "cpu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <new>

namespace stoker::kernels {

AlignedBytes allocate(std::size_t size) {
  // Huge pages are filled sooner, and then read faster.
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool is_huge = size >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page : cache_line, std::max<std::size_t>(size, 1)) != 0)
    throw std::bad_alloc();
  if (is_huge) madvise(memory, size, MADV_HUGEPAGE);
  return AlignedBytes(static_cast<std::byte*>(memory));
}

void release_pages(std::span<std::byte> bytes) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* start = bytes.data();
  std::size_t size = bytes.size();
  if (std::align(page, page, start, size) != nullptr) madvise(start, size / page * page, MADV_DONTNEED);
}

}  // namespace stoker::kernels
