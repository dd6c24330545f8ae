#include "codegen/cuda/target.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "codegen/cuda/legalize.h"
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
  if (anchor.is<Scatter>()) return scatter_task(site);
  if (anchor.is<Assert>()) return assert_task(site);
  fail(ErrorCode::internal, "no CUDA kernel computes {}", kind_name(anchor.op));
}

std::vector<std::string> origins_of(const Group& group) {
  Edges nodes{group.anchor ? group.anchor : group.result};
  nodes.insert(nodes.end(), group.epilogue.begin(), group.epilogue.end());
  std::vector<std::string> origins;
  for (const Edge node : nodes) {
    if (!node->origin.empty() && std::ranges::count(origins, node->origin) == 0)
      origins.push_back(node->origin);
  }
  return origins;
}

class CudaTarget final : public Target {
 public:
  explicit CudaTarget(const BuildOptions& options)
      : context_(options.gpu.empty() ? std::make_shared<const gpu::Context>(options.device->index) : nullptr),
        hardware_(context_ ? describe_gpu(*context_) : describe_architecture(options.gpu)),
        arithmetic_{options.precision.value_or(Precision::fp32),
                    {options.keep_fp32.begin(), options.keep_fp32.end()}},
        tunes_(context_ && options.tune.value_or(true)) {
    if (options.portable_kernels) hardware_ = hardware_.without_hopper();
  }

  int architecture() const { return hardware_.architecture; }

  std::vector<Step> lower(const Stretch& stretch, PlanBuilder& plan) override {
    const GraphPtr graph = legalize(*stretch.graph, arithmetic_, hardware_);
    if (is_logged(LogLevel::debug)) log(LogLevel::debug, "after legalize:\n{}", to_string(*graph));
    const Fusion fusion(*graph, arithmetic_);
    Memory memory(*graph, stretch, fusion, plan);

    std::vector<Task> tasks;
    std::vector<std::vector<std::string>> origins;
    const auto add = [&](const Group& group, const std::function<Task(const Site&)>& make_task) {
      if (group.result->elements() == 0) return;
      Task& task = tasks.emplace_back(make_task({group, fusion, hardware_, arithmetic_, memory, plan}));
      std::ranges::stable_sort(task.candidates, {}, &Candidate::estimate);
      origins.push_back(origins_of(group));
      if (group.anchor && is_logged(LogLevel::debug)) {
        log(LogLevel::debug, "step {}: {} of {} and {} to {}, then {} nodes", tasks.size() - 1, task.kind,
            describe_type(*group.anchor->operands.front()), describe_type(*group.anchor->operands.back()),
            describe_type(*group.anchor), group.epilogue.size());
      }
    };
    const auto add_copy = [&](Edge value, Place place) {
      add({{}, {}, value}, [&](const Site& site) { return copy_task(site, value, place); });
    };
    for (const Group& group : fusion.groups()) {
      if (group.anchor && group.anchor->is<Scatter>())
        add_copy(group.anchor->operands[0], memory.place(group.anchor));
      add(group, task_for);
    }
    for (std::size_t i = 0; i < stretch.outputs.size(); ++i) {
      const Edge output = graph->outputs()[i].edge;
      if (output->is<Constant>() || memory.place(output).buffer != stretch.outputs[i])
        add_copy(output, {stretch.outputs[i], output->type});
    }

    std::vector<Place> inputs;
    for (const Port& input : graph->inputs()) inputs.push_back(memory.place(input.edge));
    std::vector<Step> steps = make_steps(choose_kernels(tasks, inputs, plan), hardware_, plan);
    for (std::size_t i = 0; i < steps.size(); ++i) {
      steps[i].description.kind = tasks[i].kind;
      steps[i].description.nodes = std::move(origins[i]);
      steps[i].description.operations = tasks[i].operations;
    }
    return steps;
  }

 private:
  std::vector<std::vector<Kernel>> choose_kernels(std::span<const Task> tasks, std::span<const Place> inputs,
                                                  PlanBuilder& plan) const {
    std::vector<Kernel> defaults;
    for (const Task& task : tasks) defaults.push_back(task.candidates.at(0).write());
    const std::vector<std::size_t> choices = tunes_ ? tune(tasks, defaults, inputs, hardware_, plan, context_)
                                                    : std::vector<std::size_t>(tasks.size());
    std::vector<std::vector<Kernel>> kernels(tasks.size());
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      const Candidate& chosen = tasks[i].candidates[choices[i]];
      log(LogLevel::debug, "step {}: {} with {}", i, tasks[i].kind, chosen.label);
      kernels[i].push_back(choices[i] == 0 ? std::move(defaults[i]) : chosen.write());
    }
    return kernels;
  }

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
