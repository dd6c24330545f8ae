#include "codegen/cuda/steps.h"

#include <algorithm>
#include <set>

#include "codegen/cuda/compile_kernels.h"
#include "codegen/cuda/legalize.h"

namespace stoker::codegen::cuda {
namespace {

// More would push out of L2 what the kernels in between are using.
constexpr std::int64_t max_prefetch_bytes = std::int64_t{8} << 20;

struct Prefetch {
  BufferId first;
  std::int64_t bytes = 0;
};

bool is_dense_read(const Kernel& kernel, BufferId buffer) {
  return !std::ranges::contains(kernel.sparse_reads, buffer);
}

// The largest of a kernel's large weights and of its runs of small neighbours.
std::optional<Prefetch> weights_of(const Kernel& kernel, const PlanBuilder& plan) {
  constexpr std::int64_t max_gap = 4096;
  std::map<std::int64_t, BufferId> weights;
  for (const BufferId buffer : kernel.reads) {
    if (const auto offset = plan.weight_offset(buffer); offset && is_dense_read(kernel, buffer))
      weights[*offset] = buffer;
  }
  std::vector<Prefetch> runs;
  std::optional<std::int64_t> open_run;
  for (const auto& [offset, buffer] : weights) {
    const std::int64_t bytes = plan.bytes_of(buffer).value();
    const bool is_large = bytes >= plan::large_weight_bytes;
    if (is_large || !open_run || offset > *open_run + runs.back().bytes + max_gap) {
      runs.push_back({buffer});
      open_run = offset;
    }
    runs.back().bytes = offset + bytes - *open_run;
    if (is_large) open_run.reset();
  }
  if (runs.empty()) return std::nullopt;
  const Prefetch largest = std::ranges::max(runs, {}, &Prefetch::bytes);
  return Prefetch{largest.first, std::min(largest.bytes, max_prefetch_bytes) / chunk_bytes * chunk_bytes};
}

void add_prefetch(plan::LaunchT& launch, const std::optional<Prefetch>& prefetch, PlanBuilder& plan) {
  const auto add = [&](auto recipe) {
    launch.arguments.emplace_back(std::make_unique<plan::ArgumentT>())->recipe.Set(std::move(recipe));
  };
  if (prefetch) {
    add(plan::PointerArgumentT{.address = plan.address(prefetch->first)});
  } else {
    add(plan::IntegerArgumentT{.value = plan.expression(0), .bytes = sizeof(void*)});
  }
  add(plan::IntegerArgumentT{.value = plan.expression(prefetch ? prefetch->bytes : 0), .bytes = sizeof(int)});
}

Step describe(std::span<const Kernel> kernels, const PlanBuilder& plan) {
  Step step;
  std::set<BufferId> reads;
  std::set<BufferId> writes;
  for (const Kernel& kernel : kernels) {
    reads.insert(kernel.reads.begin(), kernel.reads.end());
    writes.insert(kernel.writes.begin(), kernel.writes.end());
  }
  step.reads.assign(reads.begin(), reads.end());
  step.writes.assign(writes.begin(), writes.end());
  for (const auto* buffers : {&reads, &writes}) {
    for (const BufferId buffer : *buffers) {
      if (is_dense_read(kernels.front(), buffer)) step.description.bytes += plan.bytes_of(buffer).hint();
    }
  }
  return step;
}

}  // namespace

std::vector<Step> make_steps(std::vector<std::vector<Kernel>> kernels, const Hardware& hardware,
                             PlanBuilder& plan) {
  std::vector<std::string> sources;
  for (std::vector<Kernel>& list : kernels) {
    for (Kernel& kernel : list) sources.push_back(std::move(kernel.source));
  }
  const std::vector<Bytes> cubins = compile_kernels(sources, hardware);

  std::vector<Step> steps;
  auto cubin = cubins.begin();
  for (std::size_t i = 0; i < kernels.size(); ++i) {
    const bool prefetches = hardware.is_hopper && i + 1 < kernels.size();
    const std::optional<Prefetch> prefetch =
        prefetches ? weights_of(kernels[i + 1].front(), plan) : std::nullopt;
    plan::CudaStepT work;
    for (Kernel& kernel : kernels[i]) {
      plan::LaunchT& launch =
          *work.launches.emplace_back(std::make_unique<plan::LaunchT>(std::move(kernel.launch)));
      launch.kernel = plan.kernel(*cubin++, std::string(kernel_entry), launch.shared_bytes);
      launch.starts_early = hardware.is_hopper && !launch.product;
      add_prefetch(launch, prefetch, plan);
    }
    steps.push_back(describe(kernels[i], plan));
    steps.back().description.work.Set(std::move(work));
  }
  return steps;
}

}  // namespace stoker::codegen::cuda
