#include "runtime/upload.h"

#include <omp.h>

#include <algorithm>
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

/// A piece of the ring, with a stream for its copies.
struct Slot {
  std::byte* memory;
  gpu::UniqueStream stream = gpu::create_stream();
};

void pass_through(const DeviceHandle& device, std::span<const Slot> slots, Chunks& chunks,
                  const plan::WeightSource& source) {
  const auto scope = device.enter();
  std::size_t turn = 0;
  chunks.drain([&](std::size_t offset, std::span<std::byte> chunk) {
    const Slot& slot = slots[turn++ % slots.size()];
    device.wait(slot.stream.get());
    source(offset, {slot.memory, chunk.size()});
    device.copy(chunk.data(), slot.memory, chunk.size(), slot.stream.get());
  });
}

/// Calls `work(0)` on this thread and the others on new ones. Gives the first failure once all have ended.
template <class Work>
std::exception_ptr run_on_threads(std::size_t threads, const Work& work) {
  try {
    std::vector<std::future<void>> others;
    for (std::size_t thread = 1; thread < threads; ++thread) {
      // Where no thread can be started, the work is deferred, and finds that nothing is left to do.
      others.push_back(std::async(std::launch::async | std::launch::deferred, work, thread));
    }
    work(0);
    for (std::future<void>& other : others) other.get();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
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
  const std::size_t count = plan::chunk_count(target.size());
  const std::size_t threads = is_concurrent ? thread_count(count) : 1;
  Chunks chunks(target);
  if (!device.gpu()) {
    const auto failure = run_on_threads(threads, [&](std::size_t) { chunks.drain(source); });
    if (failure) std::rethrow_exception(failure);
    return;
  }

  // Several threads overlap each other's copies. A lone one needs a second slot for that.
  const std::size_t slots_each = threads == 1 && count > 1 ? 2 : 1;
  const std::size_t slot_bytes = std::min(plan::chunk_bytes, target.size());
  const auto scope = device.enter();
  const std::shared_ptr<std::byte> ring = device.allocate_staging(threads * slots_each * slot_bytes);
  std::vector<Slot> slots;
  while (slots.size() < threads * slots_each) slots.push_back({ring.get() + slots.size() * slot_bytes});
  const auto failure = run_on_threads(threads, [&](std::size_t thread) {
    pass_through(device, std::span(slots).subspan(thread * slots_each, slots_each), chunks, source);
  });
  // Even after a failure, the ring must outlast the copies from it.
  for (const Slot& slot : slots) device.wait(slot.stream.get());
  if (failure) std::rethrow_exception(failure);
}

}  // namespace stoker::runtime
