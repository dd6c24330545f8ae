#include "cpu/thread_pool.h"

#include <omp.h>
#include <pthread.h>

#include <system_error>
#include <thread>
#include <vector>

#include "base/error.h"

namespace stoker::kernels {
namespace {

/// OpenMP keeps a pool for each thread that opens regions, as large as the last of them.
thread_local int pool_size = 1;

// A child has none of its parent's workers, and would wait for them forever. Both start new ones.
void end_pool() {
  omp_pause_resource_all(omp_pause_soft);
  pool_size = 1;
}

[[maybe_unused]] const int ends_pool_before_fork = pthread_atfork(end_pool, nullptr, nullptr);

}  // namespace

void expect_threads(int count) try {
  // A stack lasts until its thread is joined, so all of these are held at once.
  std::vector<std::jthread> trial;
  for (int thread = pool_size; thread < count; ++thread) trial.emplace_back([] {});
  if (count > 1) pool_size = count;
} catch (const std::system_error& error) {
  fail(ErrorCode::out_of_memory, "the host cannot start {} threads: {}", count, error.code().message());
}

}  // namespace stoker::kernels
