#include "ops/complex.h"

#include <functional>

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {

Complex Complex::from_pairs(Edge pairs) {
  const Dim parts = size(pairs, -1);
  expect(parts == 1 || parts == 2, "the last axis must hold one or two parts");
  return {index_axis(pairs, -1, 0), parts == 2 ? index_axis(pairs, -1, 1) : Edge()};
}

Edge Complex::pairs() const {
  if (!imaginary) return unsqueeze(real, {-1});
  const Edge whole = expand(real, imaginary->shape);
  return stack({whole, broadcast(imaginary, whole->shape)}, -1);
}

// By Smith's method: the divisor is scaled by its larger part, so that no square can overflow.
Complex divide(const Complex& a, const Complex& b) {
  const Edge is_flat = less_equal(abs(b.imaginary), abs(b.real));
  const Edge larger = select(is_flat, b.real, b.imaginary), smaller = select(is_flat, b.imaginary, b.real);
  const Edge ratio = keep_if(~equal(smaller, 0), smaller / larger);
  const Complex turn{keep_if(~is_flat, ratio, 1), -keep_if(is_flat, ratio, 1)};
  return multiply(a, turn, std::multiplies()).each([&](Edge part) {
    return part / (larger + smaller * ratio);
  });
}

Complex from_polar(Edge magnitude, Edge angle) { return {magnitude * cos(angle), magnitude * sin(angle)}; }

}  // namespace stoker::ops
