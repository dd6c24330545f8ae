#include "runtime/device_handle.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "cuda/handles.h"
#include "cuda/pointer.h"
#include "plan/image.h"

namespace stoker::runtime {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

std::shared_ptr<std::byte> allocate_host(std::size_t bytes, std::size_t alignment) {
  // Huge pages are far cheaper to touch for the first time, and to look up afterwards.
  const bool is_huge = bytes >= 2 * huge_page_bytes;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page_bytes : alignment, std::max<std::size_t>(bytes, 1)) != 0) {
    fail(ErrorCode::out_of_memory, "allocating {} bytes on the host: out of memory", bytes);
  }
  if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(memory), std::free};
}

}  // namespace

DeviceHandle::DeviceHandle(Device device)
    : gpu_(device.is_cuda() ? std::make_shared<gpu::Context>(device.index) : nullptr) {}

std::shared_ptr<std::byte> DeviceHandle::allocate(std::size_t bytes) const {
  return gpu_ ? gpu::allocate_device(gpu_, bytes) : allocate_host(bytes, plan::buffer_alignment);
}

std::shared_ptr<std::byte> DeviceHandle::allocate_pages(std::size_t bytes) const {
  return gpu_ ? allocate(bytes) : allocate_host(bytes, sysconf(_SC_PAGESIZE));
}

std::shared_ptr<std::byte> DeviceHandle::allocate_staging(std::size_t bytes) const {
  return gpu_ ? gpu::allocate_pinned(gpu_, bytes) : allocate(bytes);
}

std::byte* DeviceHandle::reach(const void* pointer) const {
  const gpu::PointerInfo info =
      gpu::is_driver_open() ? gpu::inspect_pointer(pointer, gpu_ != nullptr) : gpu::PointerInfo{};
  const bool is_on_gpu = info.kind == gpu::PointerInfo::Kind::device;
  if (is_on_gpu && cuda(info.device) != device()) {
    fail(ErrorCode::invalid_argument, "the pointer is to memory on cuda:{}, and the engine is on {}",
         info.device, to_string(device()));
  }
  if (!gpu_) return static_cast<std::byte*>(const_cast<void*>(pointer));
  if (!info.device_address) {
    fail(ErrorCode::invalid_argument,
         "the pointer is to {}, which {} cannot address; an IoBinding copies such tensors",
         is_on_gpu ? "another CUDA context's memory" : "host memory", to_string(device()));
  }
  return info.device_address;
}

void DeviceHandle::copy(void* to, const void* from, std::size_t bytes, Stream stream) const {
  if (bytes == 0 || to == from) return;
  if (!gpu_) {
    std::memmove(to, from, bytes);
    return;
  }
  gpu::check(gpu::driver().cuMemcpyAsync(reinterpret_cast<CUdeviceptr>(to),
                                         reinterpret_cast<CUdeviceptr>(from), bytes, stream),
             "copying memory");
}

void DeviceHandle::wait(Stream stream) const {
  if (gpu_) gpu::check(gpu::driver().cuStreamSynchronize(stream), "waiting for the GPU");
}

}  // namespace stoker::runtime
