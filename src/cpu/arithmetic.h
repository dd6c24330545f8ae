#pragma once

// The opcodes that reductions use, on two elements.

#include <cmath>
#include <cstdint>
#include <type_traits>

namespace stoker::kernels {

/// Arithmetic in this type wraps, and its low bits are right for every narrower one.
using Wrapping = std::uint64_t;
template <class T>
using Computed = std::conditional_t<std::is_integral_v<T>, Wrapping, T>;

inline constexpr auto sum_of = []<class T>(T a, T b) -> T { return Computed<T>(a) + Computed<T>(b); };
inline constexpr auto product_of = []<class T>(T a, T b) -> T { return Computed<T>(a) * Computed<T>(b); };
inline constexpr auto least_of = []<class T>(T a, T b) { return a < b || std::isnan(a) ? a : b; };
inline constexpr auto greatest_of = []<class T>(T a, T b) { return a > b || std::isnan(a) ? a : b; };

}  // namespace stoker::kernels
