#pragma once

#include "ops/common.h"

namespace stoker::ops {

inline Edge abs(Edge x) { return ir::map(Opcode::abs, {x}); }
inline Edge floor(Edge x) { return ir::map(Opcode::floor, {x}); }
inline Edge ceil(Edge x) { return ir::map(Opcode::ceil, {x}); }
inline Edge round(Edge x) { return ir::map(Opcode::round, {x}); }
inline Edge sqrt(Edge x) { return ir::map(Opcode::sqrt, {x}); }
inline Edge exp(Edge x) { return ir::map(Opcode::exp, {x}); }
inline Edge log(Edge x) { return ir::map(Opcode::log, {x}); }
inline Edge sin(Edge x) { return ir::map(Opcode::sin, {x}); }
inline Edge cos(Edge x) { return ir::map(Opcode::cos, {x}); }
inline Edge tanh(Edge x) { return ir::map(Opcode::tanh, {x}); }
inline Edge sigmoid(Edge x) { return ir::map(Opcode::sigmoid, {x}); }

inline Edge minimum(Edge a, Edge b) { return ir::map(Opcode::min, {a, b}); }
inline Edge maximum(Edge a, Edge b) { return ir::map(Opcode::max, {a, b}); }
inline Edge minimum(Edge a, double b) { return minimum(a, number_like(a, b)); }
inline Edge maximum(Edge a, double b) { return maximum(a, number_like(a, b)); }
inline Edge clamp(Edge x, double low, double high) { return minimum(maximum(x, low), high); }

inline Edge equal(Edge a, Edge b) { return ir::map(Opcode::equal, {a, b}); }
inline Edge less(Edge a, Edge b) { return ir::map(Opcode::less, {a, b}); }
inline Edge less_equal(Edge a, Edge b) { return ir::map(Opcode::less_equal, {a, b}); }
inline Edge greater(Edge a, Edge b) { return less(b, a); }
inline Edge greater_equal(Edge a, Edge b) { return less_equal(b, a); }
inline Edge equal(Edge a, double b) { return equal(a, number_like(a, b)); }
inline Edge less(Edge a, double b) { return less(a, number_like(a, b)); }
inline Edge less_equal(Edge a, double b) { return less_equal(a, number_like(a, b)); }
inline Edge greater(Edge a, double b) { return greater(a, number_like(a, b)); }
inline Edge greater_equal(Edge a, double b) { return greater_equal(a, number_like(a, b)); }

// On bools these are the logical operations.
inline Edge operator~(Edge x) { return ir::map(Opcode::bit_not, {x}); }
inline Edge operator&(Edge a, Edge b) { return ir::map(Opcode::bit_and, {a, b}); }
inline Edge operator|(Edge a, Edge b) { return ir::map(Opcode::bit_or, {a, b}); }
inline Edge operator^(Edge a, Edge b) { return ir::map(Opcode::bit_xor, {a, b}); }
Edge low_bits(Edge x, int count);
Edge shift_left(Edge x, int count);
Edge shift_right(Edge x, int count);

/// `x` where `condition` holds, and a number elsewhere.
inline Edge keep_if(Edge condition, Edge x, double otherwise = 0) {
  return select(condition, x, number_like(x, otherwise));
}

/// A half type as fp32, for work whose intermediate results may not fit it. Other types are unchanged.
inline Edge widen(Edge x) { return is_half(x->type) ? cast(x, DataType::fp32) : x; }
/// As `widen`, but an integer becomes fp64.
inline Edge as_real(Edge x) { return is_float(x->type) ? widen(x) : cast(x, DataType::fp64); }
/// A scalar with the type of `x`.
inline Edge dim_like(Edge x, const Dim& value) { return cast(dim_value(*x->graph, value), x->type); }

inline Edge is_nan(Edge x) { return ~equal(x, x); }
Edge is_infinite(Edge x);
Edge sign(Edge x);
/// The remainder that has the divisor's sign.
Edge floor_mod(Edge a, Edge b);
/// The result has the base's type, whatever the exponent's.
Edge power(Edge base, Edge exponent);
/// Rounds to the nearest value of an integer type, and saturates. Other types are plainly cast.
Edge round_to(Edge x, DataType type);

/// The quotient, rounded down.
Edge floor_divide(Edge a, Edge b);
/// Rounds a float towards zero.
inline Edge truncate(Edge x) { return select(less(x, 0), ceil(x), floor(x)); }

/// Whether a float is negative, or is -0.
inline Edge has_sign_bit(Edge x) { return less(x, 0) | less(1 / x, 0); }
/// The angle of the point (x, y).
Edge atan2(Edge y, Edge x);

/// sqrt(a * a + b * b), in a form that cannot overflow.
Edge hypotenuse(Edge a, Edge b);

}  // namespace stoker::ops
