#pragma once

#include <omp.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <span>

#include "cpu/layout.h"

namespace stoker::kernels {

/// What a kernel is given for one run.
struct Call {
  std::byte* result;
  std::span<std::byte* const> operands;
  /// The inputs of its scalar program.
  std::span<std::byte* const> arguments;
  int threads;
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
};

inline Banded banded_by_rows(const Layout& result, std::function<void(const Call&, Rows)> run) {
  return {.run = std::move(run),
          .rows = result.elements() / result.dims.back(),
          .row_bytes = result.dims.back() * result.element_size()};
}

/// Work that takes about a microsecond, in elements that are read, combined and written.
inline constexpr Index least_parallel_work = 16384;

/// Calls `body(begin, end, thread)` on equal shares of `count` items, which amount to `work` elements.
template <class Body>
void parallel_for(int threads, Index count, Index work, const Body& body) {
  if (threads == 1 || count < 2 || work < least_parallel_work) {
    if (count > 0) body(Index{0}, count, 0);
    return;
  }
  // A team of any other size would make OpenMP end or start threads.
#pragma omp parallel num_threads(threads)
  {
    const int thread = omp_get_thread_num();
    const int team = omp_get_num_threads();
    const Index begin = count * thread / team;
    const Index end = count * (thread + 1) / team;
    if (begin < end) body(begin, end, thread);
  }
}

}  // namespace stoker::kernels
