#include "runtime/backend.h"

#include <ranges>

#include "plan/access.h"
#include "runtime/cpu/constant_weights.h"
#include "runtime/cpu/decode.h"
#include "runtime/cpu/executor.h"
#include "runtime/cpu/instruction_set.h"
#include "runtime/cpu/threads.h"

namespace stoker::runtime {
namespace {

using cpu::SharedStep;
using plan::items;

class CpuBackend : public Backend {
 public:
  CpuBackend(const plan::Plan& plan, const Weights& weights, int threads)
      : shared_{plan, cpu::choose_threads(threads)} {
    for (const plan::Stretch* stretch : items(plan.stretches())) {
      std::vector<SharedStep>& steps = shared_.stretches.emplace_back();
      for (const plan::Step* stored : items(stretch->steps())) {
        const plan::CpuStep& step = *stored->work_as_CpuStep();
        cpu::validate(plan, step);
        steps.push_back({stored, &step, cpu::views_of(step)});
      }
    }
    cpu::ConstantWeights constants(plan);
    for (SharedStep& shared : std::views::join(shared_.stretches))
      shared.packed = constants.find_store(*shared.step, weights);
  }

  void restore_weights() const override {
    for (const SharedStep& shared : std::views::join(shared_.stretches)) {
      if (shared.packed) shared.packed->restore_source();
    }
  }

  std::unique_ptr<Executor> create_executor(Workspace& workspace) const override {
    return cpu::make_executor(shared_, workspace);
  }

 private:
  cpu::SharedPlan shared_;
};

}  // namespace

Weights::Uses cpu_weight_uses(const plan::Plan& plan) { return cpu::ConstantWeights(plan).uses(); }

std::unique_ptr<Backend> make_cpu_backend(const plan::Plan& plan, const Weights& weights, int threads) {
  cpu::limit_instruction_set();
  return std::make_unique<CpuBackend>(plan, weights, threads);
}

}  // namespace stoker::runtime
