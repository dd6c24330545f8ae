#include "runtime/backend.h"

#include <algorithm>
#include <chrono>
#include <ranges>
#include <utility>

#include "base/integer.h"
#include "plan/access.h"
#include "runtime/cpu/constant_weights.h"
#include "runtime/cpu/decode.h"
#include "runtime/cpu/make_kernel.h"
#include "runtime/cpu/threads.h"

namespace stoker::runtime {
namespace {

using kernels::Index;
using plan::items;

/// What all the contexts share of one step.
struct SharedStep {
  const plan::CpuStep* step;
  std::vector<const plan::CpuView*> views;
  /// Null unless the step's second operand is the same in every run.
  std::unique_ptr<kernels::PackedWeights> packed;
};

/// A step as one context last ran it.
struct ReadyStep {
  std::vector<kernels::Layout> layouts;
  kernels::Indices values;
  std::optional<kernels::Kernel> kernel;
  /// Of the operands, and then of the inputs of the program.
  std::vector<plan::Address> addresses;
  std::size_t operand_count = 0;
};

struct ReadyStretch {
  /// Those for which the steps are ready.
  std::optional<std::vector<std::int64_t>> symbols;
  std::vector<ReadyStep> steps;
};

struct Shared {
  const plan::Plan& plan;
  int threads;
  std::vector<std::vector<SharedStep>> stretches;
};

class CpuExecutor : public Executor {
 public:
  explicit CpuExecutor(const Shared& shared) : shared_(shared), stretches_(shared.stretches.size()) {}

  void prepare(std::uint32_t stretch, const Frame& frame) override {
    ReadyStretch& ready = stretches_[stretch];
    if (ready.symbols && std::ranges::equal(*ready.symbols, frame.symbols)) return;
    ready.symbols.reset();
    ready.steps.resize(shared_.stretches[stretch].size());
    for (std::size_t i = 0; i < ready.steps.size(); ++i)
      prepare_step(shared_.stretches[stretch][i], ready.steps[i], frame);
    ready.symbols.emplace(frame.symbols.begin(), frame.symbols.end());
  }

  void run(std::uint32_t stretch, const Frame& frame, Stream /*stream*/) override {
    prepare(stretch, frame);
    for (std::size_t i = 0; i < stretches_[stretch].steps.size(); ++i) run_step(stretch, i, frame);
  }

  std::vector<double> profile(std::uint32_t stretch, const Frame& frame, Stream /*stream*/) override {
    using Clock = std::chrono::steady_clock;
    prepare(stretch, frame);
    std::vector<double> times(stretches_[stretch].steps.size());
    for (std::size_t i = 0; i < times.size(); ++i) {
      const Clock::time_point start = Clock::now();
      run_step(stretch, i, frame);
      times[i] = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
    return times;
  }

  std::optional<std::uint32_t> take_failure() override { return std::exchange(failure_, std::nullopt); }

 private:
  // A step whose own layouts have not changed keeps its kernel.
  void prepare_step(const SharedStep& shared, ReadyStep& ready, const Frame& frame) {
    const plan::CpuStep& step = *shared.step;
    ReadyStep next;
    for (const plan::CpuView* view : shared.views)
      next.layouts.push_back(cpu::layout_of(shared_.plan, *view, frame));
    for (const std::uint32_t value : items(step.values())) next.values.push_back(frame.values[value]);
    if (ready.kernel && next.layouts == ready.layouts && next.values == ready.values) return;

    std::byte* weights = shared.packed ? frame.resolve(*shared.views[1]->address()) : nullptr;
    next.kernel =
        cpu::make_kernel(step, {next.layouts, next.values, shared_.threads, weights, shared.packed.get()});
    reserve_memory(*next.kernel);
    next.operand_count = items(step.operands()).size();
    for (const plan::CpuView* view : shared.views) next.addresses.push_back(*view->address());
    if (step.program() != nullptr && step.operation() != plan::CpuOperation::map) {
      next.addresses.insert(next.addresses.begin() + static_cast<Index>(next.operand_count),
                            next.addresses.back());
    }
    pointers_.resize(std::max(pointers_.size(), next.addresses.size()));
    ready = std::move(next);
  }

  void reserve_memory(const kernels::Kernel& kernel) {
    if (kernel.shared_bytes <= shared_bytes_ && kernel.thread_bytes <= thread_bytes_) return;
    const Index shared_bytes = std::max(shared_bytes_, round_up(kernel.shared_bytes, kernels::cache_line));
    const Index thread_bytes = std::max(thread_bytes_, round_up(kernel.thread_bytes, kernels::cache_line));
    memory_ = kernels::allocate(shared_bytes + shared_.threads * thread_bytes);
    shared_bytes_ = shared_bytes;
    thread_bytes_ = thread_bytes;
  }

  void run_step(std::uint32_t stretch, std::size_t index, const Frame& frame) {
    const ReadyStep& ready = stretches_[stretch].steps[index];
    if (!ready.kernel || !ready.kernel->run || failure_) return;
    const std::span pointers(pointers_.data(), ready.addresses.size());
    std::ranges::transform(ready.addresses, pointers.begin(),
                           [&](const plan::Address& at) { return frame.resolve(at); });
    bool failed = false;
    ready.kernel->run({.result = pointers.back(),
                       .operands = pointers.first(ready.operand_count),
                       .arguments = pointers.subspan(ready.operand_count),
                       .threads = shared_.threads,
                       .shared_memory = memory_.get(),
                       .thread_memory = memory_.get() + shared_bytes_,
                       .thread_memory_stride = thread_bytes_,
                       .failed = &failed});
    if (failed) failure_ = shared_.stretches[stretch][index].step->message();
  }

  const Shared& shared_;
  std::vector<ReadyStretch> stretches_;
  std::vector<std::byte*> pointers_;
  kernels::AlignedBytes memory_;
  Index shared_bytes_ = 0, thread_bytes_ = 0;
  std::optional<std::uint32_t> failure_;
};

class CpuBackend : public Backend {
 public:
  CpuBackend(const plan::Plan& plan, std::span<std::byte> weights, int threads)
      : shared_{plan, cpu::choose_threads(threads)} {
    for (const plan::Stretch* stretch : items(plan.stretches())) {
      std::vector<SharedStep>& steps = shared_.stretches.emplace_back();
      for (const plan::Step* stored : items(stretch->steps())) {
        const plan::CpuStep& step = *stored->work_as_CpuStep();
        cpu::validate(plan, step);
        steps.push_back({&step, cpu::views_of(step)});
      }
    }
    const cpu::ConstantWeights constants(plan, weights);
    for (SharedStep& shared : std::views::join(shared_.stretches))
      shared.packed = constants.create_store(*shared.step);
  }

  void restore_weights() const override {
    for (const SharedStep& shared : std::views::join(shared_.stretches)) {
      if (shared.packed) shared.packed->restore_source();
    }
  }

  std::unique_ptr<Executor> create_executor() const override {
    return std::make_unique<CpuExecutor>(shared_);
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const plan::Plan& plan, std::span<std::byte> weights, int threads) {
  return std::make_unique<CpuBackend>(plan, weights, threads);
}

}  // namespace stoker::runtime
