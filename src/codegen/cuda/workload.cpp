#include "codegen/cuda/workload.h"

#include <algorithm>
#include <cmath>

namespace stoker::codegen::cuda {
namespace {

// Neighbouring workloads are at most this many times apart, unless that takes too many on one side.
constexpr double widest_gap = 6;
constexpr int most_on_one_side = 3;
// A symbol is followed this many times beyond its optimum. By then kernels are at their full rate.
constexpr double furthest_reach = 32;

// Workloads from next to the optimum out to where each symbol is at `end_of(symbol)`.
template <class EndOf>
std::vector<Workload> spread(const std::map<int, shape::Symbol>& symbols, EndOf end_of) {
  const auto ratio_of = [&](const shape::Symbol& symbol) {
    return std::clamp(std::max<double>(end_of(symbol), 1) / std::max<double>(symbol.optimum, 1),
                      1 / furthest_reach, furthest_reach);
  };
  double span = 0;
  for (const auto& [id, symbol] : symbols) span += std::abs(std::log(ratio_of(symbol)));
  if (span < std::log(2.5)) return {};
  const int count = std::min(static_cast<int>(std::ceil(span / std::log(widest_gap))), most_on_one_side);
  std::vector<Workload> workloads(count);
  for (int i = 0; i < count; ++i) {
    for (const auto& [id, symbol] : symbols) {
      workloads[i].values[id] =
          std::llround(std::max<double>(symbol.optimum, 1) * std::pow(ratio_of(symbol), (i + 1.0) / count));
    }
  }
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

std::vector<Workload> spread_workloads(const ir::Graph& graph) {
  std::map<int, shape::Symbol> symbols;
  for (const ir::Port& input : graph.inputs()) {
    any_symbol(input.edge->elements(), [&](const shape::Symbol& symbol) {
      symbols.emplace(symbol.id, symbol);
      return false;
    });
  }
  std::vector<Workload> workloads =
      spread(symbols, [](const shape::Symbol& symbol) { return symbol.bounds.min; });
  std::ranges::reverse(workloads);
  workloads.emplace_back();
  for (Workload& larger : spread(symbols, [](const shape::Symbol& symbol) { return symbol.bounds.max; }))
    workloads.push_back(std::move(larger));
  return workloads;
}

}  // namespace stoker::codegen::cuda
