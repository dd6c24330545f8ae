#pragma once

// The types of fewer than 16 bits that are only stored. Arithmetic on their codes converts them, on any
// target.

#include <optional>
#include <utility>

#include "ops/common.h"

namespace stoker::ops {

/// How wide an element is where it is packed.
int bits_of(DataType type);

/// Splits the uint8s along the last axis into fields of `bits`, lowest first, each in a uint8 of its own.
Edge unpack_bits(Edge bytes, int bits);

/// The least and greatest value of an integer type of up to 32 bits, narrow or not. Nothing for a float.
std::optional<std::pair<double, double>> integer_range(DataType type);

/// A narrow float as fp32, or a narrow integer as int8. Other types are unchanged.
Edge decode(Edge x);

struct Encoding {
  enum class Rounding : std::uint8_t { up, down, nearest };

  /// Whether a float that is too large gives the largest value, in place of infinity or NaN.
  bool saturate = true;
  /// For fp8_e8m0. The other floats round to the nearest value, and ties to even.
  Rounding exponent_rounding = Rounding::up;
};

/// A cast between any types. Narrow integers wrap.
Edge convert(Edge x, DataType type, const Encoding& encoding = {});

}  // namespace stoker::ops
