#include "codegen/cuda/narrowing.h"

#include <algorithm>
#include <unordered_set>

namespace stoker::codegen::cuda {
namespace {

// An index is a position within a tensor, moved by a few of a kernel's sizes, by a tile, and by a window's
// padding, which the verifier keeps below 2^30.
constexpr std::int64_t max_size = std::int64_t{1} << 28;

Dim greatest(std::span<const Dim> dims) {
  if (dims.size() == 1) return dims.front();
  return shape::max(greatest(dims.first(dims.size() / 2)), greatest(dims.subspan(dims.size() / 2)));
}

Dim is_too_large(const std::vector<std::vector<Kernel>>& steps, const ir::Graph& graph) {
  Dims doubtful{0};
  std::unordered_set<Dim, shape::DimHash> seen;
  const auto add = [&](const Dim& size) {
    for (const Dim& each : {size, -size}) {
      if (each.bounds().max > max_size && seen.insert(each).second) doubtful.push_back(each);
    }
  };
  for (const ir::Node& node : graph.nodes()) add(node.elements());
  for (const std::vector<Kernel>& kernels : steps) {
    for (const Kernel& kernel : kernels) {
      if (kernel.wide) std::ranges::for_each(kernel.wide->sizes, add);
    }
  }
  return shape::less(max_size, greatest(doubtful));
}

}  // namespace

void narrow_indices(std::vector<std::vector<Kernel>>& steps, const ir::Graph& graph, PlanBuilder& plan) {
  const Dim needs_wide = is_too_large(steps, graph);
  if (needs_wide.hint() != 0) return;
  for (std::vector<Kernel>& kernels : steps) {
    if (std::ranges::none_of(kernels, [](const Kernel& kernel) { return kernel.wide.has_value(); })) continue;
    Kernel fallback = kernels.back();
    for (Kernel& kernel : kernels) kernel = narrowed(std::move(kernel));
    if (needs_wide == 0) continue;
    fallback.launch.condition = plan.expression(needs_wide);
    kernels.insert(kernels.begin(), std::move(fallback));
  }
}

}  // namespace stoker::codegen::cuda
