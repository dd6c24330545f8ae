#include "compile/imitate_gpu.h"

#include "codegen/cuda/half_storage.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::compile {
namespace {

using namespace ir;
using codegen::cuda::Arithmetic;

Edge round(Edge x, const Arithmetic& arithmetic) {
  if (const std::optional<DataType> half = arithmetic.half_type())
    return cast(cast(x, *half), DataType::fp32);
  // TF32 has none of the lowest 13 bits.
  constexpr double unit = 1 << 13;
  return bitcast((bitcast(x, DataType::uint32) + unit / 2) / unit * unit, DataType::fp32);
}

GraphPtr insert_rounding(const Graph& graph, const Arithmetic& arithmetic) {
  const std::vector<bool> is_halved = codegen::cuda::find_half_storage(graph, arithmetic);
  return rewrite(graph, [&](Graph& copy, Edge old, Edges operands) {
    if (old->type == DataType::fp32 && arithmetic.is_lowered(*old)) {
      // An attention's mask stays whole.
      const std::size_t factors = old->is<Attention>() ? 3 : old->is<MatMul, Conv>() ? 2 : 0;
      for (Edge& operand : std::span(operands).first(factors)) operand = round(operand, arithmetic);
    }
    const Edge result = copy_node(copy, old, operands);
    return is_halved[old->id] ? round(result, arithmetic) : result;
  });
}

}  // namespace

GraphPtr imitate_gpu(const Graph& graph, const Arithmetic& arithmetic) {
  return apply_everywhere(
      graph, [&](const Graph& region) { return insert_rounding(*passes::widen_halves(region), arithmetic); });
}

}  // namespace stoker::compile
