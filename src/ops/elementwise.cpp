#include "ops/elementwise.h"

#include <limits>

namespace stoker::ops {

Edge low_bits(Edge x, int count) { return x & integer(*x->graph, x->type, (std::int64_t{1} << count) - 1); }

Edge shift_left(Edge x, int count) { return ir::map(Opcode::shift_left, {x, number_like(x, count)}); }

Edge shift_right(Edge x, int count) { return ir::map(Opcode::shift_right, {x, number_like(x, count)}); }

Edge is_infinite(Edge x) { return equal(abs(x), std::numeric_limits<double>::infinity()); }

Edge sign(Edge x) {
  const Edge unless_negative = select(greater(x, 0), number_like(x, 1), x);
  if (!is_float(x->type) && !is_signed_integer(x->type)) return unless_negative;
  return select(less(x, 0), number_like(x, -1), unless_negative);
}

Edge floor_mod(Edge a, Edge b) {
  const Edge remainder = ir::map(Opcode::rem, {a, b});
  return select(~equal(remainder, 0) & (less(remainder, 0) ^ less(b, 0)), remainder + b, remainder);
}

Edge power(Edge base, Edge exponent) {
  DataType type = base->type;
  if (exponent->type != type && is_half(type)) type = DataType::fp32;
  if (is_integer(type) && is_float(exponent->type)) type = DataType::fp64;
  return cast(ir::map(Opcode::pow, {cast(base, type), cast(exponent, type)}), base->type);
}

Edge round_to(Edge x, DataType type) {
  return cast(is_float(x->type) && is_integer(type) ? round(x) : x, type);
}

}  // namespace stoker::ops
