#pragma once

#include <stoker/types.h>

#include <optional>

#include "cuda/handles.h"
#include "runtime/device_handle.h"

namespace stoker::runtime {

/// Keeps the runs of one context in order as it moves between streams, since they share its memory. It does
/// nothing on the CPU.
///
/// A run that is left queued ends with an event. The stream itself is not kept: the caller may destroy it.
class StreamOrder {
 public:
  explicit StreamOrder(const DeviceHandle& device) : event_(device.gpu() ? gpu::create_event() : nullptr) {}

  bool is_capturing(Stream stream) const;

  /// Starts a run on a stream that is not being captured.
  void begin(Stream stream);
  /// Ends the run, if one was begun. `has_waited` says that its work is finished.
  void end(bool has_waited) noexcept;
  /// Waits for all the work so far, a run in progress included.
  void wait() noexcept;

 private:
  gpu::UniqueEvent event_;
  std::optional<Stream> running_;
  /// The identity of the latest stream. A new stream may have the address of one that was destroyed.
  unsigned long long stream_id_ = 0;
  bool is_pending_ = false;
};

}  // namespace stoker::runtime
