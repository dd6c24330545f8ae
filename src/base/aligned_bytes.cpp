#include "base/aligned_bytes.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/error.h"

namespace stoker {

AlignedBytes allocate_aligned(std::size_t size, std::size_t alignment) {
  // Huge pages are far cheaper to touch for the first time, and to look up afterwards.
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool is_huge = size >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page : alignment, std::max<std::size_t>(size, 1)) != 0) {
    fail(ErrorCode::out_of_memory, "allocating {} bytes on the host: out of memory", size);
  }
  if (is_huge) madvise(memory, size, MADV_HUGEPAGE);
  return AlignedBytes(static_cast<std::byte*>(memory));
}

}  // namespace stoker
