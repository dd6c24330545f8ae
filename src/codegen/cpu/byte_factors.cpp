#include "codegen/cpu/byte_factors.h"

#include <bit>
#include <cmath>
#include <cstring>

#include "ir/shifted_bytes.h"

namespace stoker::codegen::cpu {

std::optional<ByteWeights> byte_weights(ir::Edge contraction, const Dim& depth) {
  const ir::Edge b = contraction->operands[1];
  const auto* constant = b->as<ir::Constant>();
  if (constant == nullptr || b->type != DataType::fp32 || depth.value() > ir::deepest_byte_product ||
      !ir::is_shifted_bytes(contraction->operands[0]))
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
