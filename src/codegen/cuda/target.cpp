#include "codegen/cuda/target.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/error.h"
#include "base/log.h"
#include "codegen/cuda/legalize.h"
#include "codegen/cuda/narrowing.h"
#include "codegen/cuda/steps.h"
#include "codegen/cuda/tasks.h"
#include "codegen/cuda/tuner.h"
#include "ir/print.h"

namespace stoker::codegen {
namespace cuda {
namespace {

using namespace ir;

Task task_for(const Site& site) {
  if (!site.group.anchor) return map_task(site);
  const Node& anchor = site.anchor();
  if (anchor.is<MatMul, Conv>()) return is_depthwise(anchor) ? depthwise_task(site) : gemm_task(site);
  if (anchor.is<Attention>()) return attention_task(site);
  if (anchor.is<Reduce, Window>()) return reduce_task(site);
  if (anchor.is<Softmax, Normalize>()) return rows_task(site);
  if (anchor.is<Cumulate>()) return cumulate_task(site);
  if (anchor.is<Sort>()) return sort_task(site);
  if (anchor.is<Nms>()) return nms_task(site);
  if (anchor.is<Scatter>()) return scatter_task(site);
  if (anchor.is<Assert>()) return assert_task(site);
  fail(ErrorCode::internal, "no CUDA kernel computes {}", kind_name(anchor.op));
}

std::vector<std::string> origins_of(const Group& group) {
  Edges nodes{group.anchor ? group.anchor : group.result};
  nodes.append_range(group.epilogue);
  std::vector<std::string> origins;
  for (const Edge node : nodes) {
    if (!node->origin.empty() && !std::ranges::contains(origins, node->origin))
      origins.push_back(node->origin);
  }
  return origins;
}

std::string describe(const Group& group) {
  if (!group.anchor) return describe_type(*group.result);
  const Edges& operands = group.anchor->operands;
  return fmt::format("of {} and {} to {}, then {} nodes", describe_type(*operands.front()),
                     describe_type(*operands.back()), describe_type(*group.anchor), group.epilogue.size());
}

// Whether the kernel is the same for all sizes, or as good as that.
bool has_one_variant(const Group& group) {
  return !group.anchor || group.anchor->is<Sort, Nms, Scatter, Cumulate>();
}

// What a node reads and writes, but for tensors of a fixed size.
Dim varying_elements(const Node& node) {
  const auto varying = [](const Dim& elements) { return elements.is_constant() ? 0 : elements; };
  Dim sum = varying(node.elements());
  for (const Edge operand : node.operands) sum = sum + varying(operand->elements());
  return sum;
}

/// The work of one step, for any workload.
struct Job {
  Group group;
  std::function<Task(const Site&)> make_task;
};

std::vector<Job> list_jobs(const Graph& graph, const Stretch& stretch, const Fusion& fusion, Memory& memory) {
  std::vector<Job> jobs;
  const auto add_copy = [&](Edge value, const Place& place) {
    jobs.push_back({{{}, {}, value}, [=](const Site& site) { return copy_task(site, value, place); }});
  };
  for (const Group& group : fusion.groups()) {
    if (group.anchor && group.anchor->is<Scatter>())
      add_copy(group.anchor->operands[0], memory.place(group.anchor));
    jobs.push_back({group, task_for});
  }
  for (std::size_t i = 0; i < stretch.outputs.size(); ++i) {
    const Edge output = graph.outputs()[i].edge;
    if (output->is<Constant>() || memory.place(output).buffer != stretch.outputs[i])
      add_copy(output, {stretch.outputs[i], output->type});
  }
  std::erase_if(jobs, [](const Job& job) { return job.group.result->elements() == 0; });
  return jobs;
}

class StretchLowering {
 public:
  StretchLowering(const Stretch& stretch, const Arithmetic& arithmetic, const Hardware& hardware,
                  PlanBuilder& plan)
      : arithmetic_(arithmetic),
        hardware_(hardware),
        plan_(plan),
        graph_(legalize(*stretch.graph, arithmetic, hardware)),
        fusion_(*graph_, arithmetic),
        memory_(*graph_, stretch, fusion_, plan),
        jobs_(list_jobs(*graph_, stretch, fusion_, memory_)) {
    if (is_logged(LogLevel::debug)) log(LogLevel::debug, "after legalize:\n{}", to_string(*graph_));
  }

  /// Tunes on the GPU of `context`, if that is given.
  std::vector<Step> lower(const std::shared_ptr<const gpu::Context>& context) {
    std::vector<Task> tasks;
    std::vector<Kernel> defaults;
    for (const Job& job : jobs_)
      defaults.push_back(tasks.emplace_back(task_at(job, optimum_)).candidates.at(0).write());
    std::vector<Place> inputs;
    for (const Port& input : graph_->inputs()) inputs.push_back(memory_.place(input.edge));
    const std::vector<std::size_t> choices = context && can_run_at_optimum()
                                                 ? tune(tasks, defaults, inputs, hardware_, plan_, context)
                                                 : std::vector<std::size_t>(tasks.size());

    std::vector<std::vector<Kernel>> kernels;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
      const Candidate& chosen = tasks[i].candidates[choices[i]];
      if (is_logged(LogLevel::debug))
        log(LogLevel::debug, "step {}: {} {}: {}", i, tasks[i].kind, describe(jobs_[i].group), chosen.label);
      kernels.push_back(write_variants(jobs_[i], choices[i] == 0 ? defaults[i] : chosen.write()));
    }
    narrow_indices(kernels, *graph_, plan_);
    std::vector<Step> steps = make_steps(std::move(kernels), hardware_, plan_);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i].description.kind = tasks[i].kind;
      steps[i].description.nodes = origins_of(jobs_[i].group);
      steps[i].description.operations = tasks[i].operations;
    }
    return steps;
  }

 private:
  // Sizes that no run could have would send the kernels outside their buffers.
  bool can_run_at_optimum() const {
    const auto are_known = [&](const Dims& dims) {
      return std::ranges::all_of(dims, [&](const Dim& dim) { return plan_.is_known_at_start(dim); });
    };
    return plan_.is_optimum_possible() && std::ranges::all_of(graph_->nodes(), [&](const Node& node) {
             return are_known(node.shape) && (!node.is<Slice>() || are_known(node.as<Slice>()->starts));
           });
  }

  Task task_at(const Job& job, const Workload& workload) {
    Task task = job.make_task({job.group, fusion_, hardware_, arithmetic_, memory_, plan_, workload});
    std::ranges::sort(task.candidates, {}, [](const Candidate& c) { return std::tie(c.estimate, c.label); });
    return task;
  }

  // A kernel for each workload. Each serves the sizes up to half way, by ratio, to the next one's.
  std::vector<Kernel> write_variants(const Job& job, const Kernel& at_optimum) {
    if (has_one_variant(job.group)) return {at_optimum};
    const Dim size = varying_elements(*job.group.anchor);
    std::vector<Kernel> kernels;
    double last_size = 0;
    for (const Workload& workload : spread_workloads(size)) {
      const auto own_size = static_cast<double>(workload(size));
      Kernel kernel =
          own_size == optimum_(size) ? at_optimum : task_at(job, workload).candidates.at(0).write();
      if (kernels.empty() || kernel.source != kernels.back().source) {
        if (!kernels.empty())
          kernels.back().launch.condition =
              plan_.expression(shape::less_equal(size, std::llround(std::sqrt(last_size * own_size))));
        kernels.push_back(std::move(kernel));
      }
      last_size = own_size;
    }
    return kernels;
  }

  const Arithmetic& arithmetic_;
  const Hardware& hardware_;
  PlanBuilder& plan_;
  GraphPtr graph_;
  Fusion fusion_;
  Memory memory_;
  std::vector<Job> jobs_;
  Workload optimum_;
};

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(const BuildOptions& options)
      : context_(options.gpu.empty() ? std::make_shared<const gpu::Context>(options.device->index) : nullptr),
        hardware_(context_ ? describe_gpu(*context_) : describe_architecture(options.gpu)),
        arithmetic_{options.precision.value_or(Precision::fp32),
                    {options.keep_fp32.begin(), options.keep_fp32.end()}},
        tunes_(options.tune.value_or(true)) {
    hardware_.allows_library = context_ && tunes_ && !options.driver_only;
    if (options.portable_kernels) hardware_ = hardware_.without_hopper();
  }

  int architecture() const { return hardware_.architecture; }

  std::vector<Step> lower(const Stretch& stretch, PlanBuilder& plan) override {
    return StretchLowering(stretch, arithmetic_, hardware_, plan).lower(tunes_ ? context_ : nullptr);
  }

 private:
  std::shared_ptr<const gpu::Context> context_;
  Hardware hardware_;
  Arithmetic arithmetic_;
  bool tunes_;
};

}  // namespace
}  // namespace cuda

std::unique_ptr<Target> make_cuda_target(const BuildOptions& options, PlanBuilder& plan) {
  auto target = std::make_unique<cuda::CudaTarget>(options);
  plan.description().architecture = target->architecture();
  return target;
}

}  // namespace stoker::codegen
