// Orderings of dimensions, decided at build time wherever the bounds allow.

#include "shape/dim.h"
#include "shape/interval.h"

namespace stoker::shape {
namespace {

const Atom* as(Operation operation, const Dim& dim) {
  return dim.atom() && dim.atom()->operation == operation ? dim.atom() : nullptr;
}

// Whether a <= b can be proved, looking at most `depth` levels into minima and maxima.
bool is_at_most(const Dim& a, const Dim& b, int depth = 3) {
  if (a.bounds().max <= b.bounds().min || (b - a).bounds().min >= 0) return true;
  if (depth-- == 0) return false;
  if (const Atom* m = as(Operation::max, a))
    return is_at_most(m->left, b, depth) && is_at_most(m->right, b, depth);
  if (const Atom* m = as(Operation::min, b))
    return is_at_most(a, m->left, depth) && is_at_most(a, m->right, depth);
  const Atom* least = as(Operation::min, a);
  if (least && (is_at_most(least->left, b, depth) || is_at_most(least->right, b, depth))) return true;
  const Atom* most = as(Operation::max, b);
  if (most && (is_at_most(a, most->left, depth) || is_at_most(a, most->right, depth))) return true;
  const Atom* part = as(Operation::floor_div, a);
  return part && part->left.bounds().min >= 0 && part->right.bounds().min >= 0 &&
         is_at_most(part->left, b, depth);
}

// Puts a constant on the right, and otherwise orders by hash.
Dim commutative(Operation operation, const Dim& a, const Dim& b) {
  const bool swaps = a.is_constant() || (!b.is_constant() && b.hash() < a.hash());
  return swaps ? opaque(operation, b, a) : opaque(operation, a, b);
}

}  // namespace

Dim min(const Dim& a, const Dim& b) {
  if (is_at_most(a, b)) return a;
  return is_at_most(b, a) ? b : commutative(Operation::min, a, b);
}

Dim max(const Dim& a, const Dim& b) {
  if (is_at_most(a, b)) return b;
  return is_at_most(b, a) ? a : commutative(Operation::max, a, b);
}

Dim less(const Dim& a, const Dim& b) {
  if (is_at_most(b, a)) return 0;
  return is_at_most(a + 1, b) ? Dim(1) : opaque(Operation::less, a, b);
}

Dim less_equal(const Dim& a, const Dim& b) {
  if (is_at_most(a, b)) return 1;
  return is_at_most(b + 1, a) ? Dim(0) : opaque(Operation::less, a, b + 1);
}

Dim equal(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  if (less(a, b) == 1 || less(b, a) == 1) return 0;
  if (a.is_constant()) return equal(b, a);
  if (b.is_constant()) {
    if (a.bounds().min == 0 && a.bounds().max == 1) return b == 1 ? a : 1 - a;
    const Atom* clipped = as(Operation::min, a);
    if (clipped && less(b, clipped->right) == 1) return equal(clipped->left, b);
  }
  return commutative(Operation::equal, a, b);
}

Dim select(const Dim& condition, const Dim& if_true, const Dim& if_false) {
  if (condition.is_constant()) return condition == 0 ? if_false : if_true;
  const Dim result = if_false + condition * (if_true - if_false);
  // The polynomial alone has looser bounds than its two cases.
  const std::int64_t least = std::min(if_true.bounds().min, if_false.bounds().min);
  return least >= 0 && result.bounds().min < 0 ? max(result, least) : result;
}

Dim apply(Operation operation, const Dim& a, const Dim& b) {
  switch (operation) {
    case Operation::add: return a + b;
    case Operation::mul: return a * b;
    case Operation::floor_div: return a / b;
    case Operation::mod: return a % b;
    case Operation::min: return min(a, b);
    case Operation::max: return max(a, b);
    case Operation::less: return less(a, b);
    default: return equal(a, b);
  }
}

}  // namespace stoker::shape
