#include "codegen/cpu/target.h"

#include <algorithm>

#include "codegen/cpu/lowering.h"
#include "ir/composite.h"
#include "ir/rewrite.h"

namespace stoker::codegen {
namespace {

// The composites' kernels work in fp32.
bool must_expand(const ir::Node& node) {
  const auto is_wide = [](ir::Edge edge) { return edge->type == DataType::fp64; };
  return node.is<ir::Softmax, ir::Normalize, ir::Attention>() &&
         (is_wide(&node) || std::ranges::any_of(node.operands, is_wide));
}

ir::GraphPtr expand_wide_composites(const ir::GraphPtr& source) {
  if (std::ranges::none_of(source->nodes(), must_expand)) return source;
  return ir::rewrite(*source, [](ir::Graph& graph, ir::Edge old, const ir::Edges& operands) {
    return must_expand(*old) ? ir::expand(ir::copy_node(graph, old, operands)) : nullptr;
  });
}

class CpuTarget : public Target {
 public:
  explicit CpuTarget(cpu::Rounding rounding) : rounding_(std::move(rounding)) {}

  std::vector<Step> lower(const Stretch& stretch, PlanBuilder& plan) override {
    const Stretch expanded{expand_wide_composites(stretch.graph), stretch.inputs, stretch.outputs};
    return cpu::Lowering(expanded, plan, rounding_).run();
  }

 private:
  cpu::Rounding rounding_;
};

}  // namespace

std::unique_ptr<Target> make_cpu_target(Precision precision, std::vector<std::string> kept) {
  return std::make_unique<CpuTarget>(cpu::Rounding{precision, std::move(kept)});
}

}  // namespace stoker::codegen
