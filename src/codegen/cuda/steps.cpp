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
  return std::ranges::count(kernel.sparse_reads, buffer) == 0;
}

// The last run of neighbours among a kernel's weights. Those that it shares with earlier kernels lie before
// that.
std::optional<Prefetch> weights_of(const Kernel& kernel, const PlanBuilder& plan) {
  constexpr std::int64_t max_gap = 4096;
  std::map<std::int64_t, BufferId> weights;
  for (const BufferId buffer : kernel.reads) {
    if (const auto offset = plan.weight_offset(buffer); offset && is_dense_read(kernel, buffer))
      weights[*offset] = buffer;
  }
  std::optional<Prefetch> run;
  std::int64_t start = 0;
  for (const auto& [offset, buffer] : weights) {
    if (!run || offset > start + run->bytes + max_gap) {
      run = {buffer};
      start = offset;
    }
    run->bytes = offset + plan.bytes_of(buffer).value() - start;
  }
  if (run) run->bytes = std::min(run->bytes, max_prefetch_bytes) / chunk_bytes * chunk_bytes;
  return run;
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
