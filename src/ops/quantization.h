#pragma once

// A real value is (stored - zero) * scale. Scales and zeros broadcast, and a zero may be null.

#include "ops/narrow.h"

namespace stoker::ops {

/// Rounds ties to even. Integers always saturate.
Edge quantize(Edge x, Edge scale, Edge zero, DataType type, const Encoding& encoding = {});
Edge dequantize(Edge x, Edge scale, Edge zero, DataType type);
/// stored - zero, as int32.
Edge centered(Edge x, Edge zero);

/// To uint8, over the range of `x` and 0. Gives the result, the scale and the zero.
Edges quantize_dynamically(Edge x);

}  // namespace stoker::ops
