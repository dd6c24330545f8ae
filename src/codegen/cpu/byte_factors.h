#pragma once

#include <optional>

#include "base/bytes.h"
#include "ir/graph.h"

namespace stoker::codegen::cpu {

struct ByteWeights {
  /// In bf16, which holds them exactly.
  Bytes halves;
  /// See `CpuStep::has_reduced_weights`.
  bool are_reduced;
};

/// The constant weights of a MatMul or Conv of fp32 whose factors are bytes, as `CpuStep::has_byte_factors`
/// asks.
std::optional<ByteWeights> byte_weights(ir::Edge contraction, const Dim& depth);

}  // namespace stoker::codegen::cpu
