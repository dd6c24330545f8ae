#include "compile/compile.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/log.h"
#include "codegen/cpu/target.h"
#include "codegen/cuda/target.h"
#include "codegen/lower.h"
#include "ir/print.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::compile {
namespace {

struct NamedPass {
  std::string_view name;
  ir::Pass run;
  bool is_wanted = true;
};

bool is_for_gpu(const BuildOptions& options) { return !options.gpu.empty() || options.device->is_cuda(); }

std::vector<NamedPass> pipeline(const BuildOptions& options) {
  using namespace passes;
  const Care care{options.precision == Precision::fp16 || options.precision == Precision::bf16,
                  options.keep_fp32};
  const auto carefully = [&](auto pass) {
    return [pass, care](const ir::Graph& graph) { return pass(graph, care); };
  };
  const Norms norms = is_for_gpu(options) ? Norms::read_any_layout : Norms::read_dense_rows;
  return {
      {"expand_fourier", expand_fourier, is_for_gpu(options)},
      {"fold_small_constants", fold_small_constants},
      {"recover_functions", recover_functions},
      {"recover_attention", carefully(recover_attention)},
      {"widen_halves", widen_halves,
       options.precision == Precision::fp32 || options.precision == Precision::tf32},
      {"sink_transposes", [norms](const ir::Graph& graph) { return sink_transposes(graph, norms); }},
      {"fold_scales", carefully(fold_scales)},
      {"merge_projections", carefully(merge_projections)},
      {"hoist_slices", hoist_slices},
      {"split_long_lines", split_long_lines, is_for_gpu(options)},
      {"multiply_bytes_as_floats", multiply_bytes_as_floats,
       !is_for_gpu(options) || options.precision.value_or(Precision::fp32) <= Precision::tf32},
      {"unroll_loops", unroll_loops, is_for_gpu(options)},
      // The CUDA target folds after it has packed the weights, and so goes over them once.
      {"fold_constants", [](const ir::Graph& graph) { return fold_constants(graph); }, !is_for_gpu(options)},
  };
}

}  // namespace

bool has_node(const ir::Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.nodes(), [&](const ir::Node& node) {
    const auto* choice = node.as<ir::If>();
    const auto* loop = node.as<ir::Loop>();
    return node.origin == name || (loop && has_node(*loop->body, name)) ||
           (choice && (has_node(*choice->then_branch, name) || has_node(*choice->else_branch, name)));
  });
}

plan::Image compile(const ir::Graph& graph, const BuildOptions& options) {
  for (const std::string& name : options.keep_fp32) {
    if (!has_node(graph, name))
      fail(ErrorCode::invalid_argument, "keep_fp32: the model has no node \"{}\"", name);
  }
  const Precision precision = options.precision.value_or(Precision::fp32);
  codegen::PlanBuilder plan;
  plan.description().precision = static_cast<std::uint8_t>(precision);
  plan.description().threads = options.threads;
  const auto target = is_for_gpu(options) ? codegen::make_cuda_target(options, plan)
                                          : codegen::make_cpu_target(precision, options.keep_fp32);

  ir::GraphPtr optimized;
  for (const NamedPass& pass : pipeline(options)) {
    if (!pass.is_wanted) continue;
    stop_build_if_cancelled();
    log(LogLevel::progress, "optimising: {}", pass.name);
    optimized = ir::apply_everywhere(optimized ? *optimized : graph, pass.run);
    if (is_logged(LogLevel::debug))
      log(LogLevel::debug, "after {}:\n{}", pass.name, ir::to_string(*optimized));
  }
  const passes::Counted counted =
      passes::keep_counts_on_device(*optimized).value_or(passes::Counted{optimized});
  stop_build_if_cancelled();
  log(LogLevel::progress, "writing steps");
  codegen::lower(*counted.graph, *target, plan, counted.counts);
  return plan.finish();
}

}  // namespace stoker::compile
