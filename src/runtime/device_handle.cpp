#include "runtime/device_handle.h"

#include <unistd.h>

#include <cstring>

#include "base/aligned_bytes.h"
#include "base/error.h"
#include "cuda/handles.h"
#include "cuda/pointer.h"
#include "plan/image.h"

namespace stoker::runtime {

DeviceHandle::DeviceHandle(Device device)
    : gpu_(device.is_cuda() ? std::make_shared<gpu::Context>(device.index) : nullptr) {}

std::shared_ptr<std::byte> DeviceHandle::allocate(std::size_t bytes) const {
  return gpu_ ? gpu::allocate_device(gpu_, bytes) : allocate_aligned(bytes, plan::buffer_alignment);
}

std::shared_ptr<std::byte> DeviceHandle::allocate_pages(std::size_t bytes) const {
  return gpu_ ? allocate(bytes) : allocate_aligned(bytes, sysconf(_SC_PAGESIZE));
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
