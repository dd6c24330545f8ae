#pragma once

#include <stoker/types.h>

#include <cstddef>
#include <memory>
#include <optional>

#include "cuda/context.h"

namespace stoker::runtime {

/// What the runtime does in the same way on either kind of device.
class DeviceHandle {
 public:
  /// A missing device is an error that names what is missing.
  explicit DeviceHandle(Device device);

  Device device() const { return gpu_ ? cuda(gpu_->device()) : stoker::cpu(); }
  /// Null for the CPU.
  const std::shared_ptr<const gpu::Context>& gpu() const { return gpu_; }

  /// Makes the GPU's context current for as long as the result lives.
  std::optional<gpu::ContextScope> enter() const {
    if (!gpu_) return std::nullopt;
    return std::optional<gpu::ContextScope>(std::in_place, *gpu_);
  }

  /// Never null, and aligned to `plan::buffer_alignment`.
  std::shared_ptr<std::byte> allocate(std::size_t bytes) const;
  /// The same, but the host's memory starts on a page.
  std::shared_ptr<std::byte> allocate_pages(std::size_t bytes) const;
  /// Host memory that the device copies to and from at full speed.
  std::shared_ptr<std::byte> allocate_staging(std::size_t bytes) const;

  // The rest need `enter`.

  /// The address at which this device sees the caller's memory. Memory that it cannot reach is an error.
  std::byte* reach(const void* pointer) const;
  /// On a GPU, either side may be on the host.
  void copy(void* to, const void* from, std::size_t bytes, Stream stream) const;
  void wait(Stream stream) const;

 private:
  std::shared_ptr<const gpu::Context> gpu_;
};

}  // namespace stoker::runtime
