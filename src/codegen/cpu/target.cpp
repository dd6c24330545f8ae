#include "codegen/cpu/target.h"

#include "codegen/cpu/adapt.h"
#include "codegen/cpu/lowering.h"

namespace stoker::codegen {
namespace {

class CpuTarget : public Target {
 public:
  explicit CpuTarget(cpu::Rounding rounding) : rounding_(std::move(rounding)) {}

  std::vector<Step> lower(const Stretch& stretch, PlanBuilder& plan) override {
    const Stretch adapted{cpu::adapt_to_kernels(stretch.graph, rounding_.precision), stretch.inputs,
                          stretch.outputs};
    return cpu::Lowering(adapted, plan, rounding_).run();
  }

 private:
  cpu::Rounding rounding_;
};

}  // namespace

std::unique_ptr<Target> make_cpu_target(Precision precision, std::vector<std::string> kept) {
  return std::make_unique<CpuTarget>(cpu::Rounding{precision, std::move(kept)});
}

}  // namespace stoker::codegen
