#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <stoker/types.h>

namespace stoker {

/// 0 where there is no driver or no GPU.
STOKER_API int gpu_count();

/// The calling thread's current GPU where there is one, else the CPU.
STOKER_API Device default_device();

struct GpuInfo {
  std::string name;
  /// Such as "sm_90".
  std::string architecture;
  int multiprocessors = 0;
  double clock_hertz = 0;
  /// The peak of its memory.
  double bytes_per_second = 0;
  std::int64_t total_bytes = 0;
  std::int64_t free_bytes = 0;
};

/// A missing GPU is an error that names what is missing.
STOKER_API GpuInfo gpu_info(int index);

/// Waits for the work on a stream of `device`. The CPU has none.
STOKER_API void synchronize(Device device, Stream stream);

/// A stream for programs that do not link CUDA. It does not wait for the default stream. For the CPU it is
/// null. Copies share the stream.
class STOKER_API OwnedStream {
 public:
  explicit OwnedStream(Device device);

  Stream get() const;
  operator Stream() const { return get(); }
  void synchronize() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace stoker
