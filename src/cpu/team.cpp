#include "cpu/team.h"

#include <hwy/cache_control.h>
#include <omp.h>

#include <chrono>
#include <exception>
#include <thread>

namespace stoker::kernels {
namespace {

// Spins for some microseconds, then makes way for any thread that shares the processor, and at last sleeps.
template <class Condition>
void wait_until(const Condition& holds) {
  for (std::int64_t tries = 0; !holds(); ++tries) {
    if (tries < 2000) {
      hwy::Pause();
    } else if (tries < 12000) {
      std::this_thread::yield();
    } else {
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

}  // namespace

void Team::assemble(const std::function<void()>& lead) {
  is_dismissed_ = false;
  // No exception may leave a parallel region.
  std::exception_ptr failure;
#pragma omp parallel num_threads(claims_.size())
  if (const int thread = omp_get_thread_num(); thread > 0) {
    stand_by(thread);
  } else {
    try {
      lead();
    } catch (...) {
      failure = std::current_exception();
    }
    is_dismissed_ = true;
  }
  if (failure) std::rethrow_exception(failure);
}

void Team::stand_by(int thread) {
  for (std::uint64_t seen = 0; !is_dismissed_;) {
    wait_until([&] { return round_ != seen || is_dismissed_; });
    seen = round_;
    take_shares(thread, seen);
  }
}

void Team::run_round() {
  const std::uint64_t round = ++round_;
  take_shares(0, round);
  wait_until([&] { return finished_ == round * claims_.size(); });
}

// A thread starts with its own share, whose data it is likely to have in cache. A round cannot end before
// each of its shares has, so a thread that wins one reads the work of that round.
void Team::take_shares(int thread, std::uint64_t round) {
  const auto size = static_cast<int>(claims_.size());
  for (int i = 0; i < size; ++i) {
    const int share = (thread + i) % size;
    std::uint64_t last = round - 1;
    if (claims_[share] != last || !claims_[share].compare_exchange_strong(last, round)) continue;
    call_(work_, share);
    if (++finished_ == round * size) return;
  }
}

}  // namespace stoker::kernels
