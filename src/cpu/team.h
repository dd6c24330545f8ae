#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/memory.h"

namespace stoker::kernels {

/// OpenMP's threads, held for a series of parallel loops.
///
/// A parallel region ends only when every thread has reached its end, which on a busy machine can take a
/// whole time slice. Here a share that its thread has not started is taken by another, so nothing waits for
/// an absent thread.
class Team {
 public:
  explicit Team(int size) : claims_(size) {}

  /// Runs `lead` on this thread, with the others standing by for its calls of `share_out`.
  void assemble(const std::function<void()>& lead);

  /// Calls `work(share)` once for each of the team's shares.
  template <class Work>
  void share_out(const Work& work) {
    work_ = &work;
    call_ = [](const void* erased, int share) { (*static_cast<const Work*>(erased))(share); };
    run_round();
  }

 private:
  struct alignas(cache_line) Counter : std::atomic<std::uint64_t> {};

  void run_round();
  void take_shares(int thread, std::uint64_t round);
  void stand_by(int thread);

  /// The rounds that have begun, and the shares of all rounds that have ended.
  Counter round_, finished_;
  /// For each share, the last round in which a thread took it.
  std::vector<Counter> claims_;
  std::atomic<bool> is_dismissed_ = false;
  const void* work_ = nullptr;
  void (*call_)(const void* work, int share) = nullptr;
};

}  // namespace stoker::kernels
