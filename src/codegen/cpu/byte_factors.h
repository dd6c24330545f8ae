#pragma once

#include <optional>

#include "base/bytes.h"
#include "ir/graph.h"

namespace stoker::codegen::cpu {

/// For a MatMul of fp32 whose factors are bytes, as `CpuStep::has_byte_factors` asks: its constant weights in
/// bf16, which holds them exactly. Otherwise nothing.
std::optional<Bytes> byte_weights(ir::Edge product);

}  // namespace stoker::codegen::cpu
