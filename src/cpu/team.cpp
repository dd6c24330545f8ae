#include "cpu/team.h"

#include <hwy/cache_control.h>
#include <omp.h>

#include <chrono>
#include <exception>
#include <thread>

#include "cpu/thread_pool.h"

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
  expect_threads(static_cast<int>(shares_.size()));
  is_dismissed_ = false;
  // No exception may leave a parallel region.
  std::exception_ptr failure;
#pragma omp parallel num_threads(shares_.size())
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
  for (Round seen{}; !is_dismissed_;) {
    wait_until([&] { return round_.load() != seen || is_dismissed_; });
    seen = round_;
    join(seen, thread);
  }
}

void Team::run_round(int parts) {
  const Round round{round_.load().number + 1U, 0, static_cast<std::uint8_t>(parts)};
  round_.store(round);
  offered_ += parts * shares_.size();
  join(round, 0);
  wait_until([&] { return finished_ == offered_; });
}

// A round cannot end before each of its parts has, so a thread that has taken one reads that round's work.
void Team::join(Round round, int thread) {
  if (const Run first = take(round, thread); first.begin < first.end) call_(*this, first, round, thread);
}

// A thread starts with its own share, whose data it is likely to have in cache.
Team::Run Team::take(Round round, int thread) {
  const auto size = static_cast<int>(shares_.size());
  for (int i = 0; i < size; ++i) {
    const int share = (thread + i) % size;
    for (Round seen = shares_[share]; seen.number <= round.number;) {
      Round left = seen.number == round.number ? seen : round;
      const int count = (left.end - left.begin + 1) / 2;
      if (count == 0) break;
      const int begin = share * round.end + (i == 0 ? left.begin : left.end - count);
      if (i == 0) {
        left.begin += count;
      } else {
        left.end -= count;
      }
      if (shares_[share].compare_exchange_strong(seen, left)) return {begin, begin + count};
    }
  }
  return {};
}

}  // namespace stoker::kernels
