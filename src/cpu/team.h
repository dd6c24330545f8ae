#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "cpu/memory.h"

namespace stoker::kernels {

/// OpenMP's threads, held for a series of parallel loops.
///
/// A parallel region would wait for every thread, which on a busy machine can take a whole time slice. Here
/// each thread has an equal share of a loop's parts, and takes half of what is left of it at a time. Then it
/// helps the others, from the far ends of theirs. So a loop does not wait for a thread that is absent, and
/// waits little for one whose core is slower or shared.
class Team {
 public:
  static constexpr int most_parts = 255;

  explicit Team(int size) : shares_(size) {}

  /// Runs `lead` on this thread, with the others standing by for its calls of `share_out`.
  void assemble(const std::function<void()>& lead);
  bool is_assembled() const { return !is_dismissed_; }

  /// Calls `work(begin, end, thread)` on runs that cover all the shares, each of which has `parts`. A thread
  /// calls a copy of its own.
  template <class Work>
  void share_out(int parts, const Work& work) {
    work_ = &work;
    call_ = [](Team& team, Run run, Round round, int thread) {
      Work own = *static_cast<const Work*>(team.work_);
      std::uint64_t done = 0;
      for (; run.begin < run.end; run = team.take(round, thread)) {
        own(run.begin, run.end, thread);
        done += run.end - run.begin;
      }
      team.finished_ += done;
    };
    run_round(parts);
  }

 private:
  struct Run {
    int begin = 0, end = 0;
  };
  /// A loop's number, and the parts of a share that nobody has taken in it.
  struct Round {
    std::uint64_t number : 48, begin : 8, end : 8;

    bool operator==(const Round&) const = default;
  };
  template <class T>
  struct alignas(cache_line) Padded : std::atomic<T> {};

  void run_round(int parts);
  Run take(Round round, int thread);
  void join(Round round, int thread);
  void stand_by(int thread);

  /// The current loop, with a whole share.
  Padded<Round> round_;
  /// The parts of all loops that have been done.
  Padded<std::uint64_t> finished_;
  /// One that bears an earlier number is whole.
  std::vector<Padded<Round>> shares_;
  std::atomic<bool> is_dismissed_ = true;
  const void* work_ = nullptr;
  void (*call_)(Team&, Run first, Round, int thread) = nullptr;
  alignas(cache_line) std::uint64_t offered_ = 0;
};

}  // namespace stoker::kernels
