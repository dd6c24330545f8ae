#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>
#include <vector>

namespace stoker::cli {

/// The microseconds of each call of `work`, for at least `runs` calls and `seconds` in all.
template <class Work>
std::vector<double> time_calls(std::size_t runs, double seconds, Work&& work) {
  std::vector<double> times;
  for (double total = 0; times.size() < runs || total < seconds * 1e6; total += times.back()) {
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  return times;
}

/// The least value that `share` of the values do not exceed.
inline double percentile(std::vector<double> values, double share) {
  const auto rank = static_cast<std::ptrdiff_t>(std::max(1.0, std::ceil(share * values.size())));
  std::ranges::nth_element(values, values.begin() + rank - 1);
  return values[rank - 1];
}

}  // namespace stoker::cli
