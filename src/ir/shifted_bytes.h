#pragma once

#include "ir/graph.h"

namespace stoker::ir {

/// Sums of this many products of bytes fit int32.
inline constexpr std::int64_t deepest_byte_product = 1 << 16;

/// Whether `x` holds bytes, perhaps less one zero point of their type, that have since been only moved or
/// widened.
bool is_shifted_bytes(Edge x);

}  // namespace stoker::ir
