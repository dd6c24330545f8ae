#include <stoker/device.h>

#include <fmt/core.h>

#include "cuda/handles.h"
#include "runtime/device_handle.h"

namespace stoker {

int gpu_count() { return gpu::device_count(); }

Device default_device() { return gpu_count() > 0 ? cuda(gpu::current_device()) : cpu(); }

GpuInfo gpu_info(int index) {
  const gpu::Context context(index);
  const gpu::ContextScope scope(context);
  std::size_t free = 0;
  std::size_t total = 0;
  gpu::check(gpu::driver().cuMemGetInfo(&free, &total), "querying the GPU's memory");
  // Clocks are given in kilohertz, and memory moves data on both edges of its clock.
  const double transfers = 2e3 * context.attribute(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
  return {.name = context.name(),
          .architecture = fmt::format("sm_{}", context.architecture()),
          .multiprocessors = context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          .clock_hertz = 1e3 * context.attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE),
          .bytes_per_second = transfers * context.attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH) / 8,
          .total_bytes = static_cast<std::int64_t>(total),
          .free_bytes = static_cast<std::int64_t>(free)};
}

void synchronize(Device device, Stream stream) {
  const runtime::DeviceHandle handle(device);
  const auto scope = handle.enter();
  handle.wait(stream);
}

struct OwnedStream::State {
  runtime::DeviceHandle device;
  gpu::UniqueStream stream;
};

OwnedStream::OwnedStream(Device device) {
  if (!device.is_cuda()) return;
  const runtime::DeviceHandle handle(device);
  const auto scope = handle.enter();
  state_ = std::make_shared<State>(State{handle, gpu::create_stream()});
}

Stream OwnedStream::get() const { return state_ ? state_->stream.get() : nullptr; }

void OwnedStream::synchronize() const {
  if (!state_) return;
  const auto scope = state_->device.enter();
  state_->device.wait(get());
}

}  // namespace stoker
