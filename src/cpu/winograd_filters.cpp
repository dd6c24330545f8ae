#include "cpu/winograd_filters.h"

#include <algorithm>
#include <array>

#include "cpu/winograd.h"

namespace stoker::kernels {
namespace {

// What each of a filter's three taps adds to each of its m + 2 transforms along one axis.
std::vector<std::array<double, 3>> filter_transform(Index m, Index stride) {
  using Row = std::array<double, 3>;
  auto points = m == 2 ? std::vector<double>{0, 1, -1}
                       : std::vector<double>{0, winograd_near, -winograd_near, winograd_far, -winograd_far};
  if (stride == 2) points.pop_back();
  std::vector<Row> rows;
  for (const double point : points) {
    double divisor = 1;
    for (const double other : points) divisor *= other == point ? 1 : point - other;
    rows.push_back(stride == 1 ? Row{1 / divisor, point / divisor, point * point / divisor}
                               : Row{1 / divisor, 0, point / divisor});
  }
  rows.push_back({0, 0, 1});
  if (stride == 2) rows.push_back({0, 1, 0});
  return rows;
}

}  // namespace

void transform_filters(float* to, Index pitch, const float* from, Index count, Index m, Index stride) {
  const auto rows = filter_transform(m, stride);
  for (const auto& down : rows) {
    for (const auto& across : rows) {
      std::array<float, filter_taps> factors{};
      for (Index tap = 0; tap < filter_taps; ++tap)
        factors[tap] = static_cast<float>(down[tap / 3] * across[tap % 3]);
#pragma omp simd
      for (Index i = 0; i < count; ++i) {
        float sum = 0;
#pragma GCC unroll 9
        for (Index tap = 0; tap < filter_taps; ++tap) sum += factors[tap] * from[tap * count + i];
        to[i] = sum;
      }
      to += pitch;
    }
  }
}

std::vector<Meeting> list_meetings(Index m, Index stride) {
  const Index span = winograd_span(m, stride);
  const auto transform_at = [&](Index at) { return at % stride == 0 ? at / stride : m + 1; };
  std::vector<Meeting> meetings;
  for (Index i = 0; i < span * span; ++i)
    meetings.push_back({transform_at(i / span) * (m + 2) + transform_at(i % span), i});
  std::ranges::sort(meetings);
  return meetings;
}

}  // namespace stoker::kernels
