#include "runtime/cpu/threads.h"

#include <omp.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>

#include "base/integer.h"

namespace stoker::runtime::cpu {
namespace {

// The processors' worth of time that the control group allows, under either version of its interface.
std::int64_t processor_quota() {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? ceil_div(quota, period) : std::numeric_limits<int>::max();
}

}  // namespace

int choose_threads(int requested) {
  // Far more threads than processors gain nothing.
  if (requested > 0) return std::min(requested, 8 * omp_get_num_procs());
  static const std::int64_t quota = processor_quota();
  return static_cast<int>(std::min<std::int64_t>(omp_get_max_threads(), quota));
}

}  // namespace stoker::runtime::cpu
