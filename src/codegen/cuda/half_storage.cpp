#include "codegen/cuda/half_storage.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <ranges>

#include "base/data_type.h"
#include "ir/rewrite.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// An activation that is scaled or shifted by no more than this is taken to stay in range.
constexpr float moderate_magnitude = 256;
// Smaller constants take no room worth saving.
constexpr std::int64_t least_halved_constant = std::int64_t{1} << 16;

enum class Range : std::uint8_t { unknown, moderate_constant, activation };

bool are_within(const Bytes& floats, float least, float most) {
  bool is_within = true;
#pragma omp simd reduction(& : is_within)
  for (std::size_t offset = 0; offset < floats.size(); offset += sizeof(float)) {
    float value = 0;
    std::memcpy(&value, floats.data() + offset, sizeof value);
    is_within &= std::fabs(value) >= least && std::fabs(value) <= most;
  }
  return is_within;
}

// Its elements are some of its operands', and a model may test whether they are equal.
bool selects(const Node& node) {
  if (const auto* window = node.as<Window>()) return window->reduction >= Reduction::min;
  if (const auto* reduce = node.as<Reduce>()) return reduce->reduction >= Reduction::min;
  return node.is<Reshape, Transpose, Broadcast, Slice, Pad, Concat, Gather>();
}

bool keeps_range(const Node& node) {
  const auto* map = node.as<Map>();
  if (!map) return selects(node) || (node.is<Window>() && node.as<Window>()->reduction == Reduction::sum);
  switch (map->opcode) {
    case Opcode::mul: return node.operands[0] != node.operands[1];
    case Opcode::div: {
      const auto* divisor = node.operands[1]->as<Constant>();
      return divisor && are_within(divisor->bytes, 1 / moderate_magnitude, moderate_magnitude);
    }
    case Opcode::neg:
    case Opcode::abs:
    case Opcode::tanh:
    case Opcode::erf:
    case Opcode::sigmoid:
    case Opcode::gelu:
    case Opcode::gelu_tanh:
    case Opcode::add:
    case Opcode::sub:
    case Opcode::min:
    case Opcode::max:
    case Opcode::select: return true;
    default: return false;
  }
}

Range range_of(const Node& node, const std::vector<Range>& ranges, DataType half) {
  if (const auto* constant = node.as<Constant>()) {
    if (!are_within(constant->bytes, 0, moderate_magnitude)) return Range::unknown;
    return node.elements().value() < least_halved_constant ? Range::moderate_constant : Range::activation;
  }
  if (node.is<MatMul, Conv, Attention, Normalize, Softmax>()) return Range::activation;
  if (node.is_map(Opcode::cast)) return node.operands[0]->type == half ? Range::activation : Range::unknown;
  if (!keeps_range(node)) return Range::unknown;
  Range range = Range::moderate_constant;
  for (const Edge operand : node.operands) {
    if (!is_float(operand->type)) continue;
    if (ranges[operand->id] == Range::unknown) return Range::unknown;
    range = std::max(range, ranges[operand->id]);
  }
  return range;
}

}  // namespace

std::vector<bool> find_half_storage(const Graph& graph, const Arithmetic& arithmetic) {
  const std::size_t count = graph.nodes().size();
  std::vector<bool> is_halved(count);
  const std::optional<DataType> half = arithmetic.half_type();
  if (!half) return is_halved;

  // A node that is kept in fp32 gets its operands whole too.
  std::vector<bool> is_exact(count);
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool is_kept = !arithmetic.is_lowered(node);
    if (is_kept) is_exact[node.id] = true;
    if (is_kept || (is_exact[node.id] && node.is<Reshape, Transpose, Broadcast, Slice, Pad, Concat>())) {
      for (const Edge operand : node.operands) is_exact[operand->id] = true;
    }
  }

  const Uses uses(graph);
  std::vector<Range> ranges(count);
  for (const Node& node : graph.nodes()) {
    if (node.type != DataType::fp32 || !uses.is_live(&node)) continue;
    ranges[node.id] = range_of(node, ranges, *half);
    const auto stays_whole = [&](Edge x) { return ranges[x->id] == Range::activation && !is_halved[x->id]; };
    is_halved[node.id] = ranges[node.id] == Range::activation && !is_exact[node.id] &&
                         !uses.is_output(&node) &&
                         !(selects(node) && std::ranges::any_of(node.operands, stays_whole));
  }
  return is_halved;
}

}  // namespace stoker::codegen::cuda
