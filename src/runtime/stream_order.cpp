#include "runtime/stream_order.h"

namespace stoker::runtime {

bool StreamOrder::is_capturing(Stream stream) const {
  if (!event_) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  gpu::check(gpu::driver().cuStreamIsCapturing(stream, &status), "querying the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void StreamOrder::begin(Stream stream) {
  if (!event_) return;
  unsigned long long id = 0;
  gpu::check(gpu::driver().cuStreamGetId(stream, &id), "querying the stream");
  if (is_pending_ && id != stream_id_) {
    gpu::check(gpu::driver().cuStreamWaitEvent(stream, event_.get(), 0), "ordering the streams");
  }
  stream_id_ = id;
  running_ = stream;
}

// These two pass over the driver's errors. One that loses work is sticky, and the next call reports it.

void StreamOrder::end(bool has_waited) noexcept {
  if (!running_) return;
  if (!has_waited) gpu::driver().cuEventRecord(event_.get(), *running_);
  is_pending_ = !has_waited;
  running_.reset();
}

void StreamOrder::wait() noexcept {
  if (running_) {
    gpu::driver().cuStreamSynchronize(*running_);
  } else if (is_pending_) {
    gpu::driver().cuEventSynchronize(event_.get());
  }
  is_pending_ = false;
}

}  // namespace stoker::runtime
