#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "base/integer.h"
#include "cpu/layout.h"
#include "cpu/team.h"
#include "cpu/thread_pool.h"

namespace stoker::kernels {

struct Threads {
  Threads(int count = 1, Team* team = nullptr) : count(count), team(team) {}

  int count;
  /// Null unless they have been assembled.
  Team* team;
};

/// What a kernel is given for one run.
struct Call {
  std::byte* result;
  std::span<std::byte* const> operands;
  /// The inputs of its scalar program.
  std::span<std::byte* const> arguments;
  Threads threads;
  /// Memory for the length of the call: one part for all threads, and one for each.
  std::byte* shared_memory;
  std::byte* thread_memory;
  Index thread_memory_stride;
  /// Set when an index is out of range or a check fails.
  bool* failed;

  std::byte* memory_of(int thread) const { return thread_memory + thread * thread_memory_stride; }
  void fail() const {
#pragma omp atomic write
    *failed = true;
  }
};

/// How a kernel gives some rows of its result alone, where a row is a position on all the axes but the last.
struct Banded {
  /// Runs on the calling thread, in the call's first thread memory.
  std::function<void(const Call&, Rows)> run;
  /// The rows of the first operand that it reads. Later rows never read earlier ones.
  std::function<Rows(Rows)> reads = std::identity();
  Index rows, row_bytes;
  /// Bands start and end at multiples of this.
  Index line_rows = 1;
};

/// An operation with all that follows from its layouts worked out. It is never made for an empty result.
struct Kernel {
  std::function<void(const Call&)> run;
  Index shared_bytes = 0;
  Index thread_bytes = 0;
  std::optional<Banded> banded;
  /// Whether it opens parallel regions of its own, and so cannot run within a `Team`.
  bool needs_openmp = false;
};

inline Banded banded_by_rows(const Layout& result, std::function<void(const Call&, Rows)> run) {
  return {.run = std::move(run),
          .rows = result.elements() / result.dims.back(),
          .row_bytes = result.dims.back() * result.element_size()};
}

/// Work that takes about a microsecond, in elements that are read, combined and written.
inline constexpr Index least_parallel_work = 16384;

/// How long a piece of `total` elements to give a thread at a time: its share, in whole units, up to `most`.
inline Index piece_length(Index total, Threads threads, Index unit, Index most) {
  return std::min(round_up(ceil_div(total, threads.count), unit), most);
}

/// Calls `body(begin, end, thread)` on runs that cover `count` items, which amount to `work` elements. Timing
/// decides the runs, so no result may depend on them. A thread calls a copy of its own, which may keep state.
template <class Body>
void parallel_for(Threads threads, Index count, Index work, Body body) {
  if (threads.count == 1 || count < 2 || work < least_parallel_work) {
    if (count > 0) body(Index{0}, count, 0);
    return;
  }
  const Index worthwhile = ceil_div(std::min(count, work / least_parallel_work), threads.count);
  const auto parts = static_cast<int>(std::clamp<Index>(worthwhile, 1, Team::most_parts));
  const auto run_parts = [=, all = parts * threads.count](int first, int last, int thread) mutable {
    const Index begin = count * first / all;
    const Index end = count * last / all;
    if (begin < end) body(begin, end, thread);
  };
  if (threads.team != nullptr) return threads.team->share_out(parts, run_parts);
  expect_threads(threads.count);
  // Any other number would make OpenMP end or start threads.
#pragma omp parallel for num_threads(threads.count) schedule(static)
  for (int share = 0; share < threads.count; ++share) {
    auto own = run_parts;
    own(share * parts, (share + 1) * parts, share);
  }
}

}  // namespace stoker::kernels
