#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

namespace stoker::shape {

/// What dimension expressions are made of. Plans store these numbers: add at the end only.
enum class Operation : std::uint8_t { constant, symbol, add, mul, floor_div, mod, min, max, less, equal };

inline constexpr std::int64_t infinity = std::numeric_limits<std::int64_t>::max();

/// Applies one of the operations from `add` on. It never traps: sums and products saturate at
/// plus or minus `infinity`, and a zero divisor gives 0.
constexpr std::int64_t apply(Operation operation, std::int64_t a, std::int64_t b) {
  std::int64_t result = 0;
  switch (operation) {
    case Operation::add:
      if (__builtin_add_overflow(a, b, &result)) return a < 0 ? -infinity : infinity;
      return std::max(result, -infinity);
    case Operation::mul:
      if (__builtin_mul_overflow(a, b, &result)) return (a < 0) != (b < 0) ? -infinity : infinity;
      return std::max(result, -infinity);
    case Operation::floor_div:
      if (b == 0 || b == -1) return apply(Operation::mul, a, b);
      return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    case Operation::mod:
      if (b == 0 || b == -1) return 0;
      return a % b + (a % b != 0 && (a < 0) != (b < 0) ? b : 0);
    case Operation::min: return std::min(a, b);
    case Operation::max: return std::max(a, b);
    case Operation::less: return a < b ? 1 : 0;
    case Operation::equal: return a == b ? 1 : 0;
    default: return 0;
  }
}

}  // namespace stoker::shape
