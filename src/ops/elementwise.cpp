#include "ops/elementwise.h"

#include <limits>
#include <numbers>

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

Edge floor_divide(Edge a, Edge b) {
  const std::optional<Dims> x = known_dims(a), y = known_dims(b);
  if (x && y && a->rank() == 0 && b->rank() == 0 && y->front() != 0)
    return dim_like(a, x->front() / y->front());
  // Dividing what is left of `a` gives a whole number, where a / b may have been rounded up to one.
  const Edge remainder = ir::map(Opcode::rem, {a, b});
  const Edge whole = is_float(a->type) ? round((a - remainder) / b) : a / b;
  const Edge quotient = select(~equal(remainder, 0) & (less(remainder, 0) ^ less(b, 0)), whole - 1, whole);
  return is_float(a->type) ? select(equal(b, 0), a / b, quotient) : quotient;
}

Edge atan2(Edge y, Edge x) {
  // Two zeros or two infinities have no quotient.
  const Edge slope = select(equal(abs(y), abs(x)), sign(y), y / abs(x));
  const Edge angle = ir::map(Opcode::atan, {slope});
  const Edge half_turn = keep_if(has_sign_bit(y), number_like(y, -std::numbers::pi), std::numbers::pi);
  return select(has_sign_bit(x), half_turn - angle, angle);
}

Edge hypotenuse(Edge a, Edge b) {
  const Edge longer = maximum(abs(a), abs(b));
  const Edge ratio = keep_if(~equal(abs(a), abs(b)), minimum(abs(a), abs(b)) / longer, 1);
  return keep_if(~(is_infinite(a) | is_infinite(b)), longer * sqrt(ratio * ratio + 1),
                 std::numeric_limits<double>::infinity());
}

}  // namespace stoker::ops
