// `stoker build` and `stoker inspect`, which both end by describing a plan.

#include <fmt/format.h>

#include <chrono>

#include "json.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

Json bound(std::int64_t size) { return size == unbounded ? Json() : Json(size); }

Json describe(std::span<const Binding> bindings) {
  Json list = Json::array();
  for (const Binding& binding : bindings) {
    Json max = Json::array();
    for (const std::int64_t size : binding.range.max) max.push_back(bound(size));
    list.push_back({{"name", binding.name},
                    {"index", binding.index},
                    {"type", to_string(binding.type)},
                    {"shape", binding.dims},
                    {"min", binding.range.min},
                    {"opt", binding.range.opt},
                    {"max", max},
                    {"is_sized_by_data", binding.is_sized_by_data}});
  }
  return list;
}

Json describe(const PlanInfo& plan) {
  Json steps = Json::array();
  for (const StepInfo& step : plan.steps) steps.push_back(cli::describe(step));
  return {{"target", plan.target},
          {"precision", to_string(plan.precision)},
          {"inputs", describe(plan.inputs())},
          {"outputs", describe(plan.outputs())},
          {"batch", {{"min", plan.batch.min}, {"opt", plan.batch.opt}, {"max", bound(plan.batch.max)}}},
          {"weight_bytes", plan.weight_bytes},
          {"scratch_bytes", plan.scratch_bytes},
          {"is_async", plan.is_async},
          {"has_state", plan.has_state},
          {"libraries", plan.libraries},
          {"metadata", plan.metadata},
          {"steps", steps}};
}

std::string summary(const PlanInfo& plan) {
  return fmt::format("{}, {}: {} steps, {} of weights, {} of scratch{}{}", plan.target,
                     to_string(plan.precision), plan.steps.size(), format_bytes(plan.weight_bytes),
                     format_bytes(plan.scratch_bytes), plan.libraries.empty() ? "" : ", needs ",
                     fmt::join(plan.libraries, " and "));
}

std::string format_range(const Binding& binding) {
  const auto& [min, opt, max] = binding.range;
  if (binding.is_sized_by_data) return fmt::format("sized by data, up to {}", format_shape(max));
  if (min == max) return "";
  return fmt::format("min {}, opt {}, max {}", format_shape(min), format_shape(opt), format_shape(max));
}

void print_plan(const PlanInfo& plan) {
  fmt::print("Plan for {}, {}\n\n", summary(plan), plan.is_async ? "asynchronous" : "may wait or allocate");
  std::vector<std::vector<std::string>> rows;
  for (const Binding& binding : plan.bindings) {
    rows.push_back({std::to_string(binding.index), binding.is_input ? "input" : "output", binding.name,
                    std::string(to_string(binding.type)), format_shape(binding.dims), format_range(binding)});
  }
  print_table("><<<<<", std::move(rows));
  if (plan.target != "cpu")
    fmt::print("\nLibraries: NVIDIA's driver{}{}\n", plan.libraries.empty() ? " alone" : ", ",
               fmt::join(plan.libraries, ", "));
  if (!plan.metadata.empty()) fmt::print("\n");
  for (const auto& [key, value] : plan.metadata)
    fmt::print("{}: {:.100}\n", printable(key), printable(value));
}

void print_steps(const PlanInfo& plan) {
  std::vector<std::vector<std::string>> rows{{"step", "kind", "MFLOP", "bytes", "nodes"}};
  for (const StepInfo& step : plan.steps) {
    rows.push_back({std::to_string(rows.size() - 1), step.kind, fmt::format("{:.1f}", step.operations / 1e6),
                    format_bytes(step.bytes), format_nodes(step.nodes)});
  }
  fmt::print("\n");
  print_table("><>><", std::move(rows));
}

}  // namespace

Engine build_and_report(const Arguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  Engine engine = build_engine(arguments);
  if (!arguments.plan.empty()) engine.save(arguments.plan);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;

  // The report must not become part of the plan.
  if (std::error_code missing; std::filesystem::equivalent(arguments.plan, "/dev/stdout", missing))
    return engine;
  if (arguments.json) {
    Json json = describe(engine.info());
    json["build_seconds"] = time.count();
    print_json(json);
  } else {
    fmt::print("Built {} in {:.1f} s for {}\n", arguments.plan.empty() ? "a plan" : arguments.plan.string(),
               time.count(), summary(engine.info()));
  }
  return engine;
}

void build_command(const Arguments& arguments) {
  if (arguments.plan.empty()) refuse("the plan needs a name");
  build_and_report(arguments);
}

void print_description(const PlanInfo& plan, const Arguments& arguments) {
  if (arguments.json) return print_json(describe(plan));
  print_plan(plan);
  if (arguments.lists_steps) print_steps(plan);
}

void inspect_command(const Arguments& arguments) {
  Arguments quick = arguments;
  quick.tune = arguments.tune.value_or(false);
  print_description(names_plan(arguments) ? Engine::inspect(arguments.file) : build_engine(quick).info(),
                    arguments);
}

}  // namespace stoker::cli
