#include "codegen/cuda/tuner.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>

#include "base/error.h"
#include "base/log.h"
#include "codegen/cuda/compile_kernels.h"
#include "codegen/cuda/disk_cache.h"
#include "codegen/cuda/steps.h"
#include "codegen/cuda/test_bench.h"

namespace stoker::codegen::cuda {
namespace {

const std::size_t max_tried = getenv("X_TRIED") ? atoi(getenv("X_TRIED")) : 16;
// Candidates add in different orders, and then round to as few as eight bits.
constexpr double max_difference = 0.02;
// A timed graph repeats its kernels for about this many microseconds.
constexpr double timed_span = 120;
constexpr int timed_runs = 5;

bool agrees(const std::vector<double>& actual, const std::vector<double>& expected) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    if (!std::isfinite(expected[i])) continue;
    difference += std::pow(actual[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return difference <= max_difference * max_difference * size;
}

/// Steps that have the same kernels at the same sizes, and so the same best one.
struct Twins {
  std::string key;
  std::vector<std::size_t> steps;
};

std::vector<Twins> find_twins(std::span<const Task> tasks, std::span<const Kernel> defaults,
                              const std::string& prefix) {
  std::vector<Twins> all;
  std::map<std::string, std::size_t> indices;
  for (std::size_t step = 0; step < tasks.size(); ++step) {
    if (tasks[step].candidates.size() < 2) continue;
    std::string key =
        fmt::format("{}{} operations\n{}", prefix, tasks[step].operations, defaults[step].source);
    const auto [entry, is_new] = indices.try_emplace(key, all.size());
    if (is_new) all.push_back({std::move(key)});
    all[entry->second].steps.push_back(step);
  }
  return all;
}

std::optional<std::size_t> recall(const Twins& twins, const Task& task) {
  const std::optional<Bytes> label = read_cache(twins.key);
  if (!label) return std::nullopt;
  const auto found = std::ranges::find(
      task.candidates, std::string_view(reinterpret_cast<const char*>(label->data()), label->size()),
      &Candidate::label);
  return found == task.candidates.end() ? std::nullopt
                                        : std::optional<std::size_t>(found - task.candidates.begin());
}

// `launches` holds the best launch so far of every step.
std::size_t measure(TestBench& bench, std::size_t step, const Task& task, Place result,
                    const std::vector<std::size_t>& launches) {
  std::vector<Pick> picks;
  for (std::size_t before = 0; before < step; ++before) picks.push_back({before, launches[before]});
  bench.run(picks);
  const std::vector<double> expected = bench.sample({step, 0}, result);
  std::vector<std::size_t> right{0};
  for (std::size_t launch = 1; launch < std::min(task.candidates.size(), max_tried); ++launch) {
    if (agrees(bench.sample({step, launch}, result), expected)) {
      right.push_back(launch);
    } else {
      log(LogLevel::warning, "step {}: the {} kernel with {} gives another result than that with {}", step,
          task.kind, task.candidates[launch].label, task.candidates[0].label);
    }
  }

  // A kernel overlaps its neighbours, so it is timed between them.
  const auto time = [&](std::size_t launch, int repeats) {
    picks.clear();
    for (int repeat = 0; repeat < repeats; ++repeat) {
      if (step > 0) picks.push_back({step - 1, launches[step - 1]});
      picks.push_back({step, launch});
      if (step + 1 < launches.size()) picks.push_back({step + 1, launches[step + 1]});
    }
    return bench.time(picks, timed_runs) / repeats;
  };
  const int repeats = static_cast<int>(std::ceil(timed_span / std::max(time(0, 1), 10.0)));
  std::map<double, std::size_t> by_time;
  for (const std::size_t launch : right) {
    const double microseconds = time(launch, repeats);
    by_time.emplace(microseconds, launch);
    log(LogLevel::debug, "step {}: {} {}: {:.2f} us with its neighbours, {:.2f} estimated alone", step,
        task.kind, task.candidates[launch].label, microseconds, task.candidates[launch].estimate / 1000);
  }
  return by_time.begin()->second;
}

}  // namespace

std::vector<std::size_t> tune(std::span<const Task> tasks, std::span<const Kernel> defaults,
                              std::span<const Place> inputs, const Hardware& hardware,
                              const PlanBuilder& plan, const std::shared_ptr<const gpu::Context>& context) {
  std::vector<std::size_t> choices(tasks.size());
  const auto choose = [&](const Twins& twins, std::size_t choice) {
    for (const std::size_t step : twins.steps) choices[step] = choice;
  };
  std::vector<Twins> open = find_twins(tasks, defaults, toolchain_key(hardware) + context->name() + "\n");
  std::erase_if(open, [&](const Twins& twins) {
    const std::optional<std::size_t> known = recall(twins, tasks[twins.steps[0]]);
    if (known) choose(twins, *known);
    return known.has_value();
  });
  if (open.empty()) return choices;

  // A step that is settled has one launch on the bench, and any other has its best few.
  std::vector<std::vector<Kernel>> kernels(tasks.size());
  for (const Twins& twins : open) {
    for (const std::size_t step : twins.steps) {
      const std::vector<Candidate>& candidates = tasks[step].candidates;
      for (std::size_t i = 0; i < std::min(candidates.size(), max_tried); ++i)
        kernels[step].push_back(candidates[i].write());
    }
  }
  for (std::size_t step = 0; step < tasks.size(); ++step) {
    if (kernels[step].empty()) kernels[step].push_back(tasks[step].candidates[choices[step]].write());
  }
  auto X0 = std::chrono::steady_clock::now();
  auto XT = [&](const char* w) {
    log(LogLevel::debug, "step time {} {:.1f}", w,
        std::chrono::duration<double>(std::chrono::steady_clock::now() - X0).count());
  };
  PlanBuilder trial = plan;
  trial.add_stretch(make_steps(std::move(kernels), hardware, trial));

  XT("compiled");
  const gpu::ContextScope scope(*context);
  TestBench bench(trial.finish(), inputs, context);
  XT("loaded");
  std::vector<std::size_t> launches(tasks.size());
  for (const Twins& twins : open) {
    const std::size_t first = twins.steps[0];
    const std::size_t best = measure(bench, first, tasks[first], defaults[first].result, launches);
    for (const std::size_t step : twins.steps) launches[step] = best;
    choose(twins, best);
    write_cache(twins.key, std::as_bytes(std::span(tasks[first].candidates[best].label)));
  }
  XT("measured");
  return choices;
}

}  // namespace stoker::codegen::cuda
