#include "codegen/cpu/byte_factors.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "base/data_type.h"
#include "ir/builder.h"

namespace stoker::codegen::cpu {
namespace {

using ir::Edge;
using ir::Opcode;

constexpr std::int64_t deepest = 1 << 16;

// Looks through what only moves or widens elements.
Edge source_of(Edge x) {
  const auto widens = [](Edge node) {
    return node->is_map(Opcode::cast) && (node->type == DataType::fp32 || node->type == DataType::int32) &&
           is_integer(node->operands[0]->type);
  };
  while (x->is<ir::Reshape, ir::Transpose, ir::Broadcast>() || widens(x)) x = x->operands[0];
  return x;
}

bool is_byte(Edge x) { return x->type == DataType::uint8 || x->type == DataType::int8; }

// Bytes, perhaps less one zero point of their type.
bool is_shifted_bytes(Edge x) {
  x = source_of(x);
  if (!x->is_map(Opcode::sub) || x->type != DataType::int32) return is_byte(x);
  const Edge stored = source_of(x->operands[0]);
  const Edge zero = source_of(x->operands[1]);
  if (!is_byte(stored) || zero->elements() != 1) return false;
  const double least = stored->type == DataType::int8 ? -128 : 0;
  const std::optional<double> value = ir::uniform_value(zero);
  return value ? *value >= least && *value <= least + 255 : zero->type == stored->type;
}

}  // namespace

std::optional<ByteWeights> byte_weights(Edge product) {
  const Edge b = product->operands[1];
  const auto* constant = b->as<ir::Constant>();
  if (constant == nullptr || b->type != DataType::fp32 || b->shape[b->rank() - 2].value() > deepest ||
      !is_shifted_bytes(product->operands[0]))
    return std::nullopt;
  bool fits = true;
  bool are_reduced = true;
  Bytes halves = Bytes::make(constant->bytes.size() / 2, [&](std::span<std::byte> to) {
    for (std::size_t i = 0; i < to.size() && fits; i += 2) {
      float weight = 0;
      std::memcpy(&weight, constant->bytes.data() + 2 * i, sizeof weight);
      fits = weight >= -128 && weight <= 127 && weight == static_cast<float>(static_cast<int>(weight));
      are_reduced &= std::abs(weight) <= 64;
      const auto half = static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(weight) >> 16);
      std::memcpy(&to[i], &half, sizeof half);
    }
  });
  return fits ? std::optional(ByteWeights{halves, are_reduced}) : std::nullopt;
}

}  // namespace stoker::codegen::cpu
