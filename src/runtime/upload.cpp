#include "runtime/upload.h"

#include <omp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <future>
#include <vector>

#include "base/error.h"
#include "cuda/handles.h"

namespace stoker::runtime {
namespace {

/// Enough to fill the link from the page cache.
constexpr std::size_t max_threads = 16;

/// Pinning a slot takes about as long as reading a chunk into it, so the least total time comes with the
/// square root of the chunks.
std::size_t thread_count(std::size_t chunks) {
  const auto useful = static_cast<std::size_t>(std::sqrt(chunks));
  return useful < 2 ? 1 : std::min({useful, max_threads, static_cast<std::size_t>(omp_get_num_procs())});
}

/// Hands out the chunks of one upload to its threads.
class Chunks {
 public:
  explicit Chunks(std::span<std::byte> target) : target_(target) {}

  /// Calls `work(offset, chunk)` until none are left. A failure stops the other threads too.
  template <class Work>
  void drain(Work&& work) {
    try {
      for (std::size_t offset = 0; (offset = next_.fetch_add(plan::chunk_bytes)) < target_.size();) {
        work(offset, target_.subspan(offset, std::min(plan::chunk_bytes, target_.size() - offset)));
      }
    } catch (...) {
      next_ = target_.size();
      throw;
    }
  }

 private:
  std::span<std::byte> target_;
  std::atomic<std::size_t> next_ = 0;
};

/// One thread's pinned memory. It fills one slot while the other is on its way to the GPU.
class Ring {
 public:
  Ring(const DeviceHandle& device, std::size_t bytes)
      : device_(device),
        memory_(
            gpu::allocate_copy_source(device.gpu(), std::min(bytes, streams_.size() * plan::chunk_bytes))) {}
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;

  // Even after a failure, the memory must outlast the copies from it.
  ~Ring() {
    for (const gpu::UniqueStream& stream : streams_) gpu::driver().cuStreamSynchronize(stream.get());
  }

  void pass(Chunks& chunks, const plan::WeightSource& source) {
    std::size_t slot = 0;
    chunks.drain([&](std::size_t offset, std::span<std::byte> chunk) {
      std::byte* memory = memory_.get() + slot * plan::chunk_bytes;
      device_.wait(streams_.at(slot).get());
      source(offset, {memory, chunk.size()});
      device_.copy(chunk.data(), memory, chunk.size(), streams_.at(slot).get());
      slot = (slot + 1) % streams_.size();
    });
    for (const gpu::UniqueStream& stream : streams_) device_.wait(stream.get());
  }

 private:
  const DeviceHandle& device_;
  std::array<gpu::UniqueStream, 2> streams_{gpu::create_stream(), gpu::create_stream()};
  std::shared_ptr<std::byte> memory_;
};

/// Calls `work` on this thread and on new ones. Throws the first failure once all have ended.
template <class Work>
void run_on_threads(std::size_t threads, const Work& work) {
  std::vector<std::future<void>> others;
  for (std::size_t thread = 1; thread < threads; ++thread) {
    // Where no thread can be started, the work is deferred, and finds that nothing is left to do.
    others.push_back(std::async(std::launch::async | std::launch::deferred, work));
  }
  work();
  for (std::future<void>& other : others) other.get();
}

}  // namespace

std::size_t read_fully(Reader& reader, std::uint64_t offset, std::span<std::byte> to) {
  std::size_t done = 0;
  while (done < to.size()) {
    const std::size_t count = reader.read_at(offset + done, to.subspan(done));
    if (count == 0) break;
    if (count > to.size() - done) fail(ErrorCode::io, "the reader gave more bytes than were asked for");
    done += count;
  }
  return done;
}

void upload(const DeviceHandle& device, std::span<std::byte> target, bool is_concurrent,
            const plan::WeightSource& source) {
  if (target.empty()) return;
  const std::size_t threads = is_concurrent ? thread_count(plan::chunk_count(target.size())) : 1;
  Chunks chunks(target);
  run_on_threads(threads, [&] {
    if (!device.gpu()) return chunks.drain(source);
    const auto scope = device.enter();
    Ring(device, target.size()).pass(chunks, source);
  });
}

}  // namespace stoker::runtime
