#include "codegen/cuda/workload.h"

#include <algorithm>
#include <cmath>

namespace stoker::codegen::cuda {
namespace {

// Neighbouring workloads are at most this many times apart, unless that takes too many on one side.
constexpr double widest_gap = 6;
constexpr double narrowest_gap = 2.5;
constexpr int most_on_one_side = 4;
// A symbol is followed this many times beyond its optimum.
constexpr double furthest_reach = 32;
// With this many elements, any kernel is at its full rate.
constexpr double full_size = 64 << 20;

std::vector<Workload> spread_toward(const Dim& size, std::int64_t shape::Bounds::* end) {
  // Each symbol goes this share of its way, by ratio.
  const auto workload_at = [&](double share) {
    Workload workload;
    any_symbol(size, [&](const shape::Symbol& symbol) {
      const double optimum = std::max<double>(symbol.optimum, 1);
      const double ratio =
          std::clamp(std::max<double>(symbol.bounds.*end, 1) / optimum, 1 / furthest_reach, furthest_reach);
      workload.values[symbol.id] = std::llround(optimum * std::pow(ratio, share));
      return false;
    });
    return workload;
  };
  const double first = std::max<double>(size.hint(), 1);
  const double last = std::max<double>(workload_at(1)(size), 1);
  const double span = std::abs(std::log(std::min(last, std::max(first, full_size)) / first));
  if (span < std::log(narrowest_gap)) return {};
  const double reach = span / std::abs(std::log(last / first));
  const int count = std::min(static_cast<int>(std::ceil(span / std::log(widest_gap))), most_on_one_side);
  std::vector<Workload> workloads;
  for (int i = 1; i <= count; ++i) workloads.push_back(workload_at(reach * i / count));
  return workloads;
}

}  // namespace

std::int64_t Workload::operator()(const Dim& dim) const {
  if (values.empty() || dim.is_constant()) return dim.hint();
  return substitute(dim,
                    [&](const shape::Symbol& symbol) {
                      const auto found = values.find(symbol.id);
                      return Dim(found == values.end() ? symbol.optimum : found->second);
                    })
      .value();
}

std::vector<Workload> spread_workloads(const Dim& size) {
  std::vector<Workload> workloads = spread_toward(size, &shape::Bounds::min);
  std::ranges::reverse(workloads);
  workloads.emplace_back();
  std::ranges::move(spread_toward(size, &shape::Bounds::max), std::back_inserter(workloads));
  return workloads;
}

}  // namespace stoker::codegen::cuda
