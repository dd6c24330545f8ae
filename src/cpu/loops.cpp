// Every opcode on every type, one element at a time.

#include "cpu/loops.h"

#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <utility>

#include "cpu/arithmetic.h"
#include "cpu/element.h"

namespace stoker::kernels {
namespace {

using scalar::Opcode;

template <class T, class Function>
Loop unary(Function) {
  return [](Tile result, const Tile* operands, Index rows, Index columns) {
    for (Index row = 0; row < rows; ++row) {
      auto* to = result.row<decltype(Function{}(T{}))>(row);
      const T* from = operands[0].row<T>(row);
      for (Index i = 0; i < columns; ++i) to[i] = Function{}(from[i]);
    }
  };
}

template <class T, class Function>
Loop binary(Function) {
  return [](Tile result, const Tile* operands, Index rows, Index columns) {
    for (Index row = 0; row < rows; ++row) {
      auto* to = result.row<decltype(Function{}(T{}, T{}))>(row);
      const T* a = operands[0].row<T>(row);
      const T* b = operands[1].row<T>(row);
      for (Index i = 0; i < columns; ++i) to[i] = Function{}(a[i], b[i]);
    }
  };
}

template <class Bits>
void select_loop(Tile result, const Tile* operands, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    Bits* to = result.row<Bits>(row);
    const auto* condition = operands[0].row<std::uint8_t>(row);
    const Bits* a = operands[1].row<Bits>(row);
    const Bits* b = operands[2].row<Bits>(row);
#pragma omp simd
    for (Index i = 0; i < columns; ++i) {
      const Bits mask = condition[i] != 0 ? ~Bits{0} : 0;
      to[i] = (a[i] & mask) | (b[i] & ~mask);
    }
  }
}

template <class Bits>
void bitcast_loop(Tile result, const Tile* operands, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    std::memmove(result.row<Bits>(row), operands[0].row<Bits>(row), columns * sizeof(Bits));
  }
}

// Rounds to the neighbour whose last bit is set, so that rounding again to a half type is rounding once.
template <class From>
float round_to_odd(From value) {
  const auto nearest = static_cast<float>(value);
  if constexpr (sizeof(From) >= 4 && !std::is_same_v<From, float>) {
    const auto exact = static_cast<long double>(value);
    if (nearest != exact && std::bit_cast<std::uint32_t>(nearest) % 2 == 0)
      return std::nexttoward(nearest, exact);
  }
  return nearest;
}

template <class To, class From>
To convert(From value) {
  if constexpr (std::is_same_v<To, Bool>) {
    return {value != 0};
  } else if constexpr (std::is_same_v<To, Fp16>) {
    return {float_to_fp16(round_to_odd(value))};
  } else if constexpr (std::is_same_v<To, Bf16>) {
    return {float_to_bf16(round_to_odd(value))};
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    return std::isnan(value) ? 0 : static_cast<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From>
Loop cast_loop(DataType result) {
  return with_element(
      result, []<class To>(To) { return unary<From>([](From x) { return convert<To>(number(x)); }); });
}

template <class T>
Loop ordering_loop(Opcode opcode) {
  using Byte = std::uint8_t;
  switch (opcode) {
    case Opcode::min: return binary<T>(least_of);
    case Opcode::max: return binary<T>(greatest_of);
    case Opcode::equal: return binary<T>([](T a, T b) -> Byte { return a == b; });
    case Opcode::less: return binary<T>([](T a, T b) -> Byte { return a < b; });
    case Opcode::less_equal: return binary<T>([](T a, T b) -> Byte { return a <= b; });
    default: return nullptr;
  }
}

template <class T>
Loop float_loop(Opcode opcode) {
  switch (opcode) {
    case Opcode::tan: return unary<T>([](T x) { return std::tan(x); });
    case Opcode::asin: return unary<T>([](T x) { return std::asin(x); });
    case Opcode::acos: return unary<T>([](T x) { return std::acos(x); });
    case Opcode::sinh: return unary<T>([](T x) { return std::sinh(x); });
    case Opcode::cosh: return unary<T>([](T x) { return std::cosh(x); });
    case Opcode::asinh: return unary<T>([](T x) { return std::asinh(x); });
    case Opcode::acosh: return unary<T>([](T x) { return std::acosh(x); });
    case Opcode::atanh: return unary<T>([](T x) { return std::atanh(x); });
    case Opcode::rem: return binary<T>([](T a, T b) { return std::fmod(a, b); });
    case Opcode::pow: return binary<T>([](T a, T b) { return std::pow(a, b); });
    default: return ordering_loop<T>(opcode);
  }
}

// In fp32 these are all vector loops.
Loop double_loop(Opcode opcode) {
  using T = double;
  switch (opcode) {
    case Opcode::neg: return unary<T>([](T x) { return -x; });
    case Opcode::abs: return unary<T>([](T x) { return std::abs(x); });
    case Opcode::floor: return unary<T>([](T x) { return std::floor(x); });
    case Opcode::ceil: return unary<T>([](T x) { return std::ceil(x); });
    case Opcode::round: return unary<T>([](T x) { return std::rint(x); });
    case Opcode::sqrt: return unary<T>([](T x) { return std::sqrt(x); });
    case Opcode::exp: return unary<T>([](T x) { return std::exp(x); });
    case Opcode::log: return unary<T>([](T x) { return std::log(x); });
    case Opcode::expm1: return unary<T>([](T x) { return std::expm1(x); });
    case Opcode::log1p: return unary<T>([](T x) { return std::log1p(x); });
    case Opcode::sin: return unary<T>([](T x) { return std::sin(x); });
    case Opcode::cos: return unary<T>([](T x) { return std::cos(x); });
    case Opcode::atan: return unary<T>([](T x) { return std::atan(x); });
    case Opcode::tanh: return unary<T>([](T x) { return std::tanh(x); });
    case Opcode::erf: return unary<T>([](T x) { return std::erf(x); });
    case Opcode::sigmoid: return unary<T>([](T x) { return 1 / (1 + std::exp(-x)); });
    case Opcode::gelu: return unary<T>([](T x) { return x / 2 * std::erfc(-x / std::numbers::sqrt2); });
    case Opcode::gelu_tanh:
      return unary<T>(
          [](T x) { return x / (1 + std::exp(-gelu_tanh_scale * x * (1 + gelu_tanh_cubic * x * x))); });
    case Opcode::add: return binary<T>(sum_of);
    case Opcode::sub: return binary<T>([](T a, T b) { return a - b; });
    case Opcode::mul: return binary<T>(product_of);
    case Opcode::div: return binary<T>([](T a, T b) { return a / b; });
    default: return float_loop<T>(opcode);
  }
}

template <class T>
bool is_minus_one(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

template <class T>
T integer_power(T base, T exponent) {
  if (std::cmp_less(exponent, 0) && base != 1 && !is_minus_one(base)) return 0;
  Wrapping power = 1;
  for (Wrapping square = base, bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits % 2 == 1) power *= square;
  }
  return static_cast<T>(power);
}

template <class T>
T integer_quotient(T a, T b) {
  if (is_minus_one(b)) return static_cast<T>(-Wrapping(a));
  return b == 0 ? 0 : a / b;
}

template <class T>
T shifted_right(T value, T count) {
  if (Wrapping(count) < 8 * sizeof(T)) return value >> count;
  return std::cmp_less(value, 0) ? -1 : 0;
}

// The opcodes whose bits do not depend on the type having a sign.
template <class T>
Loop wrapping_loop(Opcode opcode) {
  switch (opcode) {
    case Opcode::neg: return unary<T>([](T x) -> T { return -Wrapping{x}; });
    case Opcode::add: return binary<T>(sum_of);
    case Opcode::sub: return binary<T>([](T a, T b) -> T { return Wrapping{a} - b; });
    case Opcode::mul: return binary<T>(product_of);
    case Opcode::bit_not: return unary<T>([](T x) -> T { return ~x; });
    case Opcode::bit_and: return binary<T>([](T a, T b) -> T { return a & b; });
    case Opcode::bit_or: return binary<T>([](T a, T b) -> T { return a | b; });
    case Opcode::bit_xor: return binary<T>([](T a, T b) -> T { return a ^ b; });
    case Opcode::shift_left:
      return binary<T>([](T a, T b) -> T { return b < 8 * sizeof(T) ? Wrapping{a} << b : 0; });
    case Opcode::select: return select_loop<T>;
    case Opcode::bitcast: return bitcast_loop<T>;
    default: return nullptr;
  }
}

template <class T>
Loop integer_loop(Opcode opcode) {
  switch (opcode) {
    case Opcode::abs: return unary<T>([](T x) -> T { return std::cmp_less(x, 0) ? -Wrapping(x) : x; });
    case Opcode::div: return binary<T>([](T a, T b) { return integer_quotient(a, b); });
    case Opcode::rem: return binary<T>([](T a, T b) -> T { return b == 0 || is_minus_one(b) ? 0 : a % b; });
    case Opcode::pow: return binary<T>([](T a, T b) { return integer_power(a, b); });
    case Opcode::shift_right: return binary<T>([](T a, T b) { return shifted_right(a, b); });
    default: break;
  }
  const Loop loop = ordering_loop<T>(opcode);
  return loop != nullptr ? loop : wrapping_loop<std::make_unsigned_t<T>>(opcode);
}

Loop loop_by_size(Opcode opcode, DataType type) {
  switch (size_of(type)) {
    case 1: return wrapping_loop<std::uint8_t>(opcode);
    case 2: return wrapping_loop<std::uint16_t>(opcode);
    case 4: return wrapping_loop<std::uint32_t>(opcode);
    default: return wrapping_loop<std::uint64_t>(opcode);
  }
}

template <class Function>
Loop logic_loop(Function) {
  return binary<std::uint8_t>(
      [](std::uint8_t a, std::uint8_t b) -> std::uint8_t { return Function{}(a != 0, b != 0); });
}

// Callers' masks often hold 255 for true.
Loop bool_loop(Opcode opcode) {
  switch (opcode) {
    case Opcode::bit_not: return unary<std::uint8_t>([](std::uint8_t x) -> std::uint8_t { return x == 0; });
    case Opcode::bit_and: return logic_loop(std::bit_and());
    case Opcode::bit_or: return logic_loop(std::bit_or());
    case Opcode::bit_xor: return logic_loop(std::not_equal_to());
    case Opcode::equal: return logic_loop(std::equal_to());
    case Opcode::less: return logic_loop(std::less());
    case Opcode::less_equal: return logic_loop(std::less_equal());
    default: return nullptr;
  }
}

}  // namespace

Loop find_loop(Opcode opcode, DataType operand, DataType result) {
  const Loop vector_loop =
      opcode == Opcode::cast ? find_vector_cast(operand, result) : find_vector_loop(opcode, operand);
  if (vector_loop != nullptr) return vector_loop;
  if (opcode == Opcode::select || opcode == Opcode::bitcast) return loop_by_size(opcode, operand);
  return with_element(operand, [&]<class T>(T) -> Loop {
    if (opcode == Opcode::cast) return cast_loop<T>(result);
    if constexpr (std::is_integral_v<T>) return integer_loop<T>(opcode);
    if constexpr (std::is_same_v<T, Bool>) return bool_loop(opcode);
    return operand == DataType::fp64 ? double_loop(opcode) : float_loop<float>(opcode);
  });
}

}  // namespace stoker::kernels
