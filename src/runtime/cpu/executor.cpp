#include "runtime/cpu/executor.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <ranges>
#include <utility>

#include "base/integer.h"
#include "cpu/chain.h"
#include "cpu/onednn.h"
#include "plan/access.h"
#include "runtime/cpu/decode.h"
#include "runtime/cpu/make_kernel.h"
#include "runtime/nvtx.h"
#include "runtime/workspace.h"

namespace stoker::runtime::cpu {
namespace {

using kernels::Chain;
using kernels::Index;
using plan::items;

// A share of this size fails to be allocated, and cannot overflow when all the threads' are added up.
constexpr Index beyond_any_memory = Index{1} << 48;

// Most kernels need less than this for each thread. A limit leaves it out, so that one of a plan's scratch is
// enough on any machine.
constexpr Index usual_thread_bytes = 2 << 20;

/// A step as one context last ran it.
struct ReadyStep {
  const plan::Step* stored = nullptr;
  const plan::CpuStep* step = nullptr;
  std::vector<SizedView> views;
  kernels::Indices values;
  kernels::Kernel kernel;
  /// Of the operands, then the inputs of the program, then the result.
  std::vector<plan::Address> addresses;
  std::vector<std::byte*> pointers;
  std::size_t operand_count = 0;
  /// Where this step and the next few run together.
  std::optional<Chain> chain;
};

struct ReadyStretch {
  std::vector<ReadyStep> steps;
  /// Those of the last frame, unless preparing for it failed.
  std::vector<std::int64_t> symbols;
  bool is_ready = false;
  /// The steps that may be worth sharing between threads.
  Index large_steps = 0;
  bool needs_openmp = false;
  /// The most that any step needs for all threads, and for each.
  Index shared_bytes = 0, thread_bytes = 0;
};

// A gather reads only a part of its table.
bool is_large(const ReadyStep& step) {
  const bool has_table = step.step->operation() == plan::CpuOperation::gather;
  return std::ranges::any_of(step.views | std::views::drop(has_table ? 1 : 0), [](const SizedView& view) {
    return view.layout().elements() >= kernels::least_parallel_work;
  });
}

// A loop's steps mostly just move along their buffers, and so keep their kernels.
bool holds_in(const ReadyStep& step, const Frame& frame) {
  const auto value = [&](std::uint32_t expression) { return frame.values[expression]; };
  return step.step != nullptr &&
         std::ranges::all_of(step.views, [&](const SizedView& view) { return view.holds_in(frame); }) &&
         std::ranges::equal(items(step.step->values()), step.values, {}, value);
}

bool continues(const ReadyStep& step, const ReadyStep& previous) {
  if (!step.step->chained() || step.operand_count == 0 || !step.kernel.banded || !previous.kernel.banded)
    return false;
  const kernels::Layout &given = previous.views.back().layout(), &taken = step.views.front().layout();
  const plan::Address &written = previous.addresses.back(), &read = step.addresses.front();
  return written.buffer() == read.buffer() && written.offset() == read.offset() && given.is_dense() &&
         taken.is_dense() && given.type == taken.type && given.elements() == taken.elements() &&
         given.dims.back() == taken.dims.back();
}

// The longest chain that starts with the first of the steps, and is worth while.
std::optional<Chain> find_chain(std::span<const ReadyStep> steps, int threads) {
  std::size_t length = 1;
  while (length < std::min(steps.size(), Chain::most_stages) && continues(steps[length], steps[length - 1]))
    ++length;
  for (; length > 1; --length) {
    std::vector<const kernels::Kernel*> members;
    for (const ReadyStep& step : steps.first(length)) members.push_back(&step.kernel);
    if (std::optional<Chain> chain = Chain::create(members, threads)) return chain;
  }
  return std::nullopt;
}

// oneDNN sees only one thread from within a team.
bool suits_team_for_packing(const SharedPlan& shared, std::span<const SharedStep> steps) {
  constexpr std::uint64_t least_bytes = 1 << 20;
  return shared.threads > 1 && shared.plan.weight_bytes() >= least_bytes &&
         !kernels::has_bf16_matrix_unit() &&
         std::ranges::count_if(steps, [](const SharedStep& step) { return step.packed != nullptr; }) >= 2;
}

class CpuExecutor : public Executor {
 public:
  CpuExecutor(const SharedPlan& shared, Workspace& workspace)
      : shared_(shared), workspace_(workspace), stretches_(shared.stretches.size()), team_(shared.threads) {}

  void prepare(std::uint32_t stretch, const Frame& frame) override {
    ReadyStretch& ready = stretches_[stretch];
    if (!ready.is_ready || !std::ranges::equal(ready.symbols, frame.symbols))
      make_ready(ready, shared_.stretches[stretch], frame);
    shared_memory_ = workspace_.kernel_memory(ready.shared_bytes + ready.thread_bytes * shared_.threads,
                                              usual_thread_bytes * shared_.threads);
    thread_memory_ = shared_memory_ + ready.shared_bytes;
    thread_bytes_ = ready.thread_bytes;
  }

  void run(std::uint32_t stretch, const Frame& frame, Stream /*stream*/) override {
    prepare(stretch, frame);
    run_steps(stretches_[stretch], frame, [](std::size_t) {});
  }

  // The steps of a chain have no time of their own, so they are given equal shares.
  std::vector<double> profile(std::uint32_t stretch, const Frame& frame, Stream /*stream*/) override {
    using Clock = std::chrono::steady_clock;
    prepare(stretch, frame);
    std::vector<double> times(stretches_[stretch].steps.size());
    auto next = times.begin();
    Clock::time_point start = Clock::now();
    run_steps(stretches_[stretch], frame, [&](std::size_t count) {
      const Clock::time_point now = Clock::now();
      const std::chrono::duration<double, std::micro> time = now - std::exchange(start, now);
      next = std::fill_n(next, count, time.count() / static_cast<double>(count));
    });
    return times;
  }

  // The first turn shows whether the others would each have opened a parallel region. Any of them might call
  // oneDNN, on a processor that it is used for.
  void repeat(const std::function<bool()>& turn) override {
    const Index before = large_steps_run_;
    if (!turn()) return;
    with_threads(large_steps_run_ > before && !kernels::has_bf16_matrix_unit(), [&] {
      while (turn()) {
      }
    });
  }

  std::optional<std::uint32_t> take_failure() override { return std::exchange(failure_, std::nullopt); }

 private:
  template <class Work>
  void with_threads(bool as_team, const Work& work) {
    if (!as_team || shared_.threads == 1 || team_.is_assembled()) return work();
    team_.assemble(std::cref(work));
  }

  kernels::Threads threads() { return {shared_.threads, team_.is_assembled() ? &team_ : nullptr}; }

  void make_ready(ReadyStretch& ready, std::span<const SharedStep> shared, const Frame& frame) {
    const bool packs = ready.steps.empty() && suits_team_for_packing(shared_, shared);
    bool has_changed = !std::exchange(ready.is_ready, false);
    ready.steps.resize(shared.size());
    with_threads(packs, [&] {
      for (auto&& [stored, step] : std::views::zip(shared, ready.steps)) {
        if (holds_in(step, frame)) {
          for (const SizedView& view : step.views) view.check_bounds(frame);
        } else {
          step = make_step(stored, frame);
          has_changed = true;
        }
      }
    });
    if (has_changed) arrange(ready);
    ready.symbols.assign_range(frame.symbols);
    ready.is_ready = true;
  }

  ReadyStep make_step(const SharedStep& shared, const Frame& frame) {
    const plan::CpuStep& step = *shared.step;
    ReadyStep next{shared.stored, &step};
    std::vector<kernels::Layout> layouts;
    std::vector<SizedView::Axis> entries;
    for (const plan::CpuView* view : shared.views) {
      next.views.emplace_back(shared_.plan, *view, frame).check_bounds(frame);
      layouts.push_back(next.views.back().layout());
      if (view->lookup() != nullptr) entries.push_back(next.views.back().entries());
    }
    for (const std::uint32_t value : items(step.values())) next.values.push_back(frame.values[value]);

    std::byte* weights = shared.packed ? frame.resolve(*shared.views[1]->address()) : nullptr;
    next.kernel = make_kernel(step, {layouts, entries, next.values, threads(), weights, shared.packed.get()});
    next.operand_count = items(step.operands()).size();
    for (const plan::CpuView* view : shared.views) next.addresses.push_back(*view->address());
    if (step.program() != nullptr && step.operation() != plan::CpuOperation::map) {
      next.addresses.insert(next.addresses.begin() + static_cast<Index>(next.operand_count),
                            next.addresses.back());
    }
    next.pointers.resize(next.addresses.size());
    return next;
  }

  void arrange(ReadyStretch& stretch) const {
    const std::span steps(stretch.steps);
    Index shared_bytes = 0, thread_bytes = 0;
    for (std::size_t i = 0; i < steps.size(); i += steps[i].chain ? steps[i].chain->size() : 1) {
      steps[i].chain = find_chain(steps.subspan(i), shared_.threads);
      if (steps[i].chain) thread_bytes = std::max(thread_bytes, steps[i].chain->thread_bytes());
    }
    for (const ReadyStep& step : steps) {
      shared_bytes = std::max(shared_bytes, step.kernel.shared_bytes);
      thread_bytes = std::max(thread_bytes, step.kernel.thread_bytes);
    }
    stretch.shared_bytes = round_up(shared_bytes, kernels::cache_line);
    stretch.thread_bytes = round_up(std::min(thread_bytes, beyond_any_memory), kernels::cache_line);
    stretch.large_steps = std::ranges::count_if(steps, is_large);
    stretch.needs_openmp =
        std::ranges::any_of(steps, [](const ReadyStep& step) { return step.kernel.needs_openmp; });
  }

  kernels::Call call_for(ReadyStep& step, const Frame& frame) {
    std::ranges::transform(step.addresses, step.pointers.begin(),
                           [&](const plan::Address& at) { return frame.resolve(at); });
    const std::span pointers(step.pointers);
    return {.result = pointers.back(),
            .operands = pointers.first(step.operand_count),
            .arguments = pointers.subspan(step.operand_count),
            .threads = threads(),
            .shared_memory = shared_memory_,
            .thread_memory = thread_memory_,
            .thread_memory_stride = thread_bytes_,
            .failed = &has_failed_};
  }

  // Calls `ran(count)` after each step or chain.
  template <class Ran>
  void run_steps(ReadyStretch& stretch, const Frame& frame, const Ran& ran) {
    const auto run_all = [&] {
      for (std::span steps(stretch.steps); !steps.empty() && !failure_;) {
        const std::size_t count = run_next(steps, frame);
        ran(count);
        steps = steps.subspan(count);
      }
    };
    large_steps_run_ += stretch.large_steps;
    // A team pays for its own parallel region if two steps would have opened one.
    with_threads(stretch.large_steps >= 2 && !stretch.needs_openmp, run_all);
  }

  // Runs the first of the steps, or the chain that it starts, and gives how many have run.
  std::size_t run_next(std::span<ReadyStep> steps, const Frame& frame) {
    ReadyStep& first = steps.front();
    const NvtxRange range(*first.stored);
    if (first.chain) {
      std::array<kernels::Call, Chain::most_stages> calls{};
      for (std::size_t i = 0; i < first.chain->size(); ++i) calls[i] = call_for(steps[i], frame);
      first.chain->run(calls);
      return first.chain->size();
    }
    if (first.kernel.run) first.kernel.run(call_for(first, frame));
    if (std::exchange(has_failed_, false)) failure_ = first.step->message();
    return 1;
  }

  const SharedPlan& shared_;
  Workspace& workspace_;
  std::vector<ReadyStretch> stretches_;
  kernels::Team team_;
  Index large_steps_run_ = 0;
  /// For the stretch that was prepared last.
  std::byte *shared_memory_ = nullptr, *thread_memory_ = nullptr;
  Index thread_bytes_ = 0;
  bool has_failed_ = false;
  std::optional<std::uint32_t> failure_;
};

}  // namespace

std::unique_ptr<Executor> make_executor(const SharedPlan& shared, Workspace& workspace) {
  return std::make_unique<CpuExecutor>(shared, workspace);
}

}  // namespace stoker::runtime::cpu
