#include "cuda/handles.h"

#include <algorithm>

#include "base/error.h"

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

}  // namespace stoker::gpu
