#include "codegen/cuda/tuner.h"

#include <algorithm>

#include <cmath>
#include <map>
#include <ranges>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/log.h"
#include "codegen/cuda/compile_kernels.h"
#include "codegen/cuda/disk_cache.h"
#include "codegen/cuda/steps.h"
#include "codegen/cuda/test_bench.h"

namespace stoker::codegen::cuda {
namespace {

constexpr std::size_t max_tried = 20;
// Candidates add in different orders, and then round to as few as eight bits.
constexpr double max_difference = 0.02;
// A timed graph repeats its kernels for about this many microseconds.
constexpr double timed_span = 120;
constexpr int timed_runs = 5;
// In a stretch that takes longer than this many microseconds, one kernel's share is lost in the noise.
constexpr double max_refined_span = 1000;
constexpr std::size_t max_refined = 5;
// A plan that needs a library is slower to load and harder to ship, so it must be this much faster.
constexpr double least_library_gain = 1.03;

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
  /// The candidate behind each of their launches on the bench.
  std::vector<std::size_t> tried;
  /// The launches that give the right result, fastest first.
  std::vector<std::size_t> ranking;
};

std::vector<Twins> find_twins(std::span<const Task> tasks, std::span<const Kernel> defaults,
                              const std::string& prefix) {
  std::vector<Twins> all;
  std::map<std::string, std::size_t> indices;
  for (std::size_t step = 0; step < tasks.size(); ++step) {
    if (tasks[step].candidates.size() < 2 || tasks[step].operations == 0) continue;
    std::string key = fmt::format("{}{} operations, {} candidates\n{}", prefix, tasks[step].operations,
                                  tasks[step].candidates.size(), defaults[step].source);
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

/// Finds the best launch of each step on a bench.
class Search {
 public:
  Search(TestBench& bench, std::span<const Task> tasks, std::span<Twins> open)
      : bench_(bench), tasks_(tasks), open_(open) {
    for (std::size_t step = 0; step < tasks.size(); ++step) picks_.push_back({step, 0});
  }

  // A kernel overlaps its neighbours, so it is timed between them.
  void rank(Twins& twins, const Place& result) {
    const std::size_t step = twins.steps[0];
    const std::vector<std::size_t> right = find_right_launches(twins, result);
    const auto time = [&](std::size_t launch, int repeats) {
      picks_[step].launch = launch;
      const auto first = picks_.begin() + static_cast<std::ptrdiff_t>(step > 0 ? step - 1 : 0);
      const auto last = picks_.begin() + static_cast<std::ptrdiff_t>(std::min(step + 2, picks_.size()));
      std::vector<Pick> window;
      for (int repeat = 0; repeat < repeats; ++repeat) window.insert(window.end(), first, last);
      return bench_.time(window, timed_runs) / repeats;
    };
    const int repeats = static_cast<int>(std::ceil(timed_span / std::max(time(0, 1), 10.0)));
    std::multimap<double, std::size_t> by_time;
    for (const std::size_t launch : right) {
      const double microseconds = by_time.emplace(time(launch, repeats), launch)->first;
      log(LogLevel::debug, "step {}: {} {}: {:.2f} us with its neighbours, {:.2f} estimated alone", step,
          tasks_[step].kind, candidate(twins, launch).label, microseconds,
          candidate(twins, launch).estimate / 1000);
    }
    for (const auto& [microseconds, launch] : by_time) twins.ranking.push_back(launch);
    pick(twins, best_own(twins));
  }

  // Only the whole stretch has the cold weights and instructions of a real run, so it settles the close
  // cases.
  void refine() {
    if (time_all() > max_refined_span) return;
    for (const Twins& twins : open_) {
      std::multimap<double, std::size_t> by_time;
      for (const std::size_t launch : twins.ranking | std::views::take(max_refined)) {
        if (candidate(twins, launch).uses_library) continue;
        pick(twins, launch);
        // The noise must not overturn the ranking.
        by_time.emplace(time_all() * (by_time.empty() ? 0.998 : 1), launch);
      }
      pick(twins, by_time.begin()->second);
    }
  }

  void try_library() {
    const std::vector<Pick> own = picks_;
    const auto prefers_library = [&](const Twins& twins) {
      return candidate(twins, twins.ranking[0]).uses_library;
    };
    if (std::ranges::none_of(open_, prefers_library)) return;
    const double without = time_all();
    for (const Twins& twins : open_ | std::views::filter(prefers_library)) pick(twins, twins.ranking[0]);
    if (time_all() * least_library_gain > without) picks_ = own;
  }

  std::size_t chosen(const Twins& twins) const { return twins.tried[picks_[twins.steps[0]].launch]; }

 private:
  const Candidate& candidate(const Twins& twins, std::size_t launch) const {
    return tasks_[twins.steps[0]].candidates[twins.tried[launch]];
  }

  std::size_t best_own(const Twins& twins) const {
    return *std::ranges::find_if(twins.ranking,
                                 [&](std::size_t launch) { return !candidate(twins, launch).uses_library; });
  }

  void pick(const Twins& twins, std::size_t launch) {
    for (const std::size_t step : twins.steps) picks_[step].launch = launch;
  }

  double time_all() { return bench_.time(picks_, 2 * timed_runs + 1); }

  std::vector<std::size_t> find_right_launches(const Twins& twins, const Place& result) {
    const std::size_t step = twins.steps[0];
    bench_.run(std::span(picks_).first(step));
    const std::vector<double> expected = bench_.sample({step, 0}, result);
    std::vector<std::size_t> right{0};
    for (std::size_t launch = 1; launch < twins.tried.size(); ++launch) {
      try {
        if (!agrees(bench_.sample({step, launch}, result), expected))
          fail(ErrorCode::internal, "its result differs");
        right.push_back(launch);
      } catch (const Error& error) {
        log(LogLevel::warning, "step {}: the {} kernel with {} is passed over: {}", step, tasks_[step].kind,
            candidate(twins, launch).label, error.what());
      }
    }
    return right;
  }

  TestBench& bench_;
  std::span<const Task> tasks_;
  std::span<Twins> open_;
  std::vector<Pick> picks_;
};

// A step that is settled has one launch on the bench, and any other has its best few.
plan::Image make_trial(std::span<const Task> tasks, std::span<Twins> open,
                       std::span<const std::size_t> choices, const Hardware& hardware,
                       const PlanBuilder& plan) {
  std::vector<std::vector<Kernel>> kernels(tasks.size());
  for (Twins& twins : open) {
    const std::vector<Candidate>& candidates = tasks[twins.steps[0]].candidates;
    for (std::size_t i = 0; i < candidates.size(); ++i) {
      if (i >= max_tried && !candidates[i].uses_library) continue;
      twins.tried.push_back(i);
      for (const std::size_t step : twins.steps) kernels[step].push_back(tasks[step].candidates[i].write());
    }
  }
  for (std::size_t step = 0; step < tasks.size(); ++step) {
    if (kernels[step].empty()) kernels[step].push_back(tasks[step].candidates[choices[step]].write());
  }
  PlanBuilder trial = plan;
  trial.add_stretch(make_steps(std::move(kernels), hardware, trial));
  return trial.finish();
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

  const gpu::ContextScope scope(*context);
  TestBench bench(make_trial(tasks, open, choices, hardware, plan), inputs, context);
  Search search(bench, tasks, open);
  for (Twins& twins : open) {
    stop_build_if_cancelled();
    log(LogLevel::progress, "tuning step {} of {}", twins.steps[0] + 1, tasks.size());
    search.rank(twins, defaults[twins.steps[0]].result);
  }
  search.refine();
  search.try_library();
  for (const Twins& twins : open) {
    choose(twins, search.chosen(twins));
    write_cache(twins.key,
                std::as_bytes(std::span(tasks[twins.steps[0]].candidates[search.chosen(twins)].label)));
  }
  return choices;
}

}  // namespace stoker::codegen::cuda
