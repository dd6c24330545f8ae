#pragma once

#include <stoker/types.h>

#include <cstdint>
#include <string_view>

namespace stoker::scalar {

/// The elementwise operations. Plans store these numbers: add at the end only.
///
/// Integers wrap. fp16 and bf16 are computed in fp32, and only `cast` is sure to round to them.
enum class Opcode : std::uint8_t {
  // The result's type is chosen freely.
  cast,     ///< A float is truncated and saturates to an integer, with NaN as 0. To bool means "not zero".
  bitcast,  ///< Between types of one size.

  // One number.
  neg,
  abs,

  // One float.
  floor,
  ceil,
  round,  ///< Ties go to even.
  sqrt,
  exp,
  expm1,
  log,
  log1p,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  asinh,
  acosh,
  atanh,
  erf,
  sigmoid,
  gelu,
  gelu_tanh,

  // Two numbers.
  add,
  sub,
  mul,
  div,  ///< Integers are truncated, and give 0 for a zero divisor.
  rem,  ///< Has the dividend's sign, as `fmod` does. Integers give 0 for a zero divisor.
  pow,  ///< A negative power of an integer is the truncated reciprocal.
  min,  ///< Passes NaN on, as does `max`.
  max,

  // Integers or bools.
  bit_not,
  bit_and,
  bit_or,
  bit_xor,

  // Two integers. A count outside the type's width shifts every bit out.
  shift_left,
  shift_right,

  // Two of any type, giving a bool.
  equal,
  less,
  less_equal,

  select,  ///< A bool, then the results for true and for false.
};

inline constexpr int opcode_count = static_cast<int>(Opcode::select) + 1;

std::string_view to_string(Opcode opcode);
int arity(Opcode opcode);
bool is_comparison(Opcode opcode);
/// Whether the operands (for `select`, the last two) may have this type.
bool accepts(Opcode opcode, DataType type);

}  // namespace stoker::scalar
