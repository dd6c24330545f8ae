#include "cuda/handles.h"

#include <unistd.h>

#include <algorithm>

#include "base/aligned_bytes.h"
#include "base/error.h"
#include "base/integer.h"

namespace stoker::gpu {

UniqueStream create_stream() {
  CUstream stream = nullptr;
  check(driver().cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING), "creating a stream");
  return UniqueStream(stream);
}

UniqueEvent create_event(unsigned flags) {
  CUevent event = nullptr;
  check(driver().cuEventCreate(&event, flags), "creating an event");
  return UniqueEvent(event);
}

std::shared_ptr<std::byte> allocate_device(const std::shared_ptr<const Context>& context, std::size_t bytes) {
  const ContextScope scope(*context);
  CUdeviceptr address = 0;
  check(driver().cuMemAlloc(&address, std::max<std::size_t>(bytes, 1)),
        fmt::format("allocating {} bytes on cuda:{}", bytes, context->device()));
  return {reinterpret_cast<std::byte*>(address), [context, address](std::byte*) {
            const ContextScope scope(*context);
            driver().cuMemFree(address);
          }};
}

std::shared_ptr<std::byte> allocate_pinned(const std::shared_ptr<const Context>& context, std::size_t bytes) {
  const ContextScope scope(*context);
  void* address = nullptr;
  check(driver().cuMemHostAlloc(&address, std::max<std::size_t>(bytes, 1), CU_MEMHOSTALLOC_DEVICEMAP),
        fmt::format("pinning {} bytes", bytes));
  return {static_cast<std::byte*>(address), [context](std::byte* pinned) {
            const ContextScope scope(*context);
            driver().cuMemFreeHost(pinned);
          }};
}

std::shared_ptr<std::byte> allocate_copy_source(const std::shared_ptr<const Context>& context,
                                                std::size_t bytes) {
  // The driver refuses to pin a page twice, so none is shared with another allocation.
  const std::int64_t page = sysconf(_SC_PAGESIZE);
  const std::size_t size = round_up(static_cast<std::int64_t>(bytes), page);
  AlignedBytes memory = allocate_aligned(size, page);
  for (std::size_t offset = 0; offset < size; offset += page) memory.get()[offset] = {};
  const ContextScope scope(*context);
  check(driver().cuMemHostRegister(memory.get(), size, 0), fmt::format("pinning {} bytes", size));
  return {memory.release(), [context](std::byte* pinned) {
            const AlignedBytes freed(pinned);
            const ContextScope scope(*context);
            driver().cuMemHostUnregister(pinned);
          }};
}

}  // namespace stoker::gpu
