#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::passes {

using namespace ir;

// Each node's result is cast back to its own type, and its users look through that cast. So only outputs
// and regions still see halves.
GraphPtr widen_halves(const Graph& graph) {
  return rewrite(graph, [](Graph& copy, Edge old, Edges operands) -> Edge {
    if (old->operands.empty() || old->is<If, Loop, Result>() || old->is_map(Opcode::cast) ||
        old->is_map(Opcode::bitcast)) {
      return {};
    }
    for (std::size_t i = 0; i < operands.size(); ++i) {
      Edge& operand = operands[i];
      if (!is_half(operand->type)) continue;
      const bool is_own_cast = operand->is_map(Opcode::cast) && !old->operands[i]->is_map(Opcode::cast);
      operand = cast(is_own_cast ? operand->operands[0] : operand, DataType::fp32);
    }
    const DataType type = is_half(old->type) ? DataType::fp32 : old->type;
    return cast(copy.add(old->op, operands, {type, old->shape}), old->type);
  });
}

}  // namespace stoker::passes
