#include "shape/interval.h"

#include <algorithm>

#include "base/hash.h"

namespace stoker::shape {
namespace {

constexpr Bounds unbounded{-infinity, infinity};

bool is_infinite(std::int64_t bound) { return bound == infinity || bound <= -infinity; }

Bounds sum(Bounds a, Bounds b) {
  return {a.min <= -infinity || b.min <= -infinity ? -infinity : apply(Operation::add, a.min, b.min),
          a.max == infinity || b.max == infinity ? infinity : apply(Operation::add, a.max, b.max)};
}

// The extremes of an operation that is monotonic in each operand.
template <class Function>
Bounds corners(Bounds a, Bounds b, Function function) {
  const auto [min, max] = std::minmax(
      {function(a.min, b.min), function(a.min, b.max), function(a.max, b.min), function(a.max, b.max)});
  return {min, max};
}

Bounds quotient(Bounds a, Bounds b) {
  if (b.min < 0) return unbounded;
  const Bounds positive{std::max<std::int64_t>(b.min, 1), std::max<std::int64_t>(b.max, 1)};
  const Bounds result = corners(a, positive, [](std::int64_t x, std::int64_t y) {
    return is_infinite(x) ? x : apply(Operation::floor_div, x, y);
  });
  if (b.min > 0) return result;
  return {std::min<std::int64_t>(result.min, 0), std::max<std::int64_t>(result.max, 0)};
}

Bounds remainder(Bounds a, Bounds b) {
  if (b.min < 0) return unbounded;
  const std::int64_t max = b.max == infinity ? infinity : std::max<std::int64_t>(b.max - 1, 0);
  return {0, a.min >= 0 ? std::min(a.max, max) : max};
}

}  // namespace

Bounds apply(Operation operation, Bounds a, Bounds b) {
  switch (operation) {
    case Operation::add: return sum(a, b);
    case Operation::floor_div: return quotient(a, b);
    case Operation::mod: return remainder(a, b);
    case Operation::less:
    case Operation::equal: return {0, 1};
    default: return corners(a, b, [&](std::int64_t x, std::int64_t y) { return apply(operation, x, y); });
  }
}

Dim opaque(Operation operation, const Dim& a, const Dim& b) {
  const Bounds bounds = apply(operation, a.bounds(), b.bounds());
  if (bounds.min == bounds.max) return bounds.min;
  const std::uint64_t hash = hash_combine(hash_combine(static_cast<int>(operation), a.hash()), b.hash());
  return Dim(std::make_shared<const Atom>(
      Atom{operation, a, b, std::nullopt, bounds, apply(operation, a.hint(), b.hint()), hash}));
}

}  // namespace stoker::shape
