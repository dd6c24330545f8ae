// The scalar opcodes, as scalar/opcode.h defines them, and the arithmetic of indices.

#pragma once

#include "types.cuh"

template <class T>
constexpr bool is_signed = T(-1) < T(0);

template <class T>
DEVICE T greatest() {
  if constexpr (is_float<T>) {
    return infinity();
  } else {
    return T(~0ull >> (64 - 8 * sizeof(T) + is_signed<T>));
  }
}

template <class T>
DEVICE T least() {
  if constexpr (is_float<T>) return -infinity();
  return is_signed<T> ? T(-greatest<T>() - 1) : T(0);
}

template <class T>
DEVICE T floor_div(T a, T b) {
  return b == 0 ? 0 : a / b - (a % b != 0 && (a < 0) != (b < 0));
}

template <class T>
DEVICE T floor_mod(T a, T b) {
  return b == 0 ? 0 : a - floor_div(a, b) * b;
}

/// Tells the host that the check with this message failed.
DEVICE void report(uint32* status, uint32 message) { *static_cast<volatile uint32*>(status) = message + 1; }

namespace op {

// Unsigned arithmetic wraps, where signed overflow would be undefined.
template <class T>
using Wrapping = Choose<is_float<T>, T, Choose<sizeof(T) == 8, uint64, uint32>>;

template <class To, class From>
DEVICE InRegister<To> cast(From x) {
  if constexpr (is_half<To>) {
    return unpack_half<To>(pack_halves<To>(float(x), 0), false);
  } else if constexpr (is_float<From> && !is_float<To> && !is_same<To, bool>) {
    return x != x                      ? 0
           : x <= From(least<To>())    ? least<To>()
           : x >= From(greatest<To>()) ? greatest<To>()
                                       : To(x);
  } else {
    return To(x);
  }
}

template <class To, class From>
DEVICE InRegister<To> bitcast(InRegister<From> x) {
  const Packed<From, 1> from = pack<From>(Vec<InRegister<From>, 1>{x});
  Packed<To, 1> to;
  UNROLLED(i, to.word_count) to.words[i] = from.words[i];
  return to[0];
}

#define FROM_LIBRARY(name, function)                    \
  DEVICE float name(float x) { return function##f(x); } \
  DEVICE double name(double x) { return ::function(x); }
FROM_LIBRARY(floor, floor)
FROM_LIBRARY(ceil, ceil)
FROM_LIBRARY(round, rint)
FROM_LIBRARY(sqrt, sqrt)
FROM_LIBRARY(exp, exp)
FROM_LIBRARY(expm1, expm1)
FROM_LIBRARY(log, log)
FROM_LIBRARY(log1p, log1p)
FROM_LIBRARY(sin, sin)
FROM_LIBRARY(cos, cos)
FROM_LIBRARY(tan, tan)
FROM_LIBRARY(asin, asin)
FROM_LIBRARY(acos, acos)
FROM_LIBRARY(atan, atan)
FROM_LIBRARY(sinh, sinh)
FROM_LIBRARY(cosh, cosh)
FROM_LIBRARY(tanh, tanh)
FROM_LIBRARY(asinh, asinh)
FROM_LIBRARY(acosh, acosh)
FROM_LIBRARY(atanh, atanh)
FROM_LIBRARY(erf, erf)
#undef FROM_LIBRARY

#define UNARY(name)  \
  template <class T> \
  DEVICE T name(T x)
#define BINARY(name) \
  template <class T> \
  DEVICE T name(T a, T b)
#define COMPARISON(name) \
  template <class T>     \
  DEVICE bool name(T a, T b)

UNARY(neg) { return T(-Wrapping<T>(x)); }
UNARY(sigmoid) { return 1 / (1 + exp(-x)); }
UNARY(gelu) { return T(0.5) * x * (1 + erf(x * T(0.70710678118654752))); }
UNARY(gelu_tanh) { return T(0.5) * x * (1 + tanh(T(0.79788456080286536) * (x + T(0.044715) * x * x * x))); }
UNARY(bit_not) { return is_same<T, bool> ? T(!x) : T(~Wrapping<T>(x)); }
UNARY(abs) {
  if constexpr (is_float<T>) return fabs(x);
  return is_signed<T> && !(x > 0) ? neg(x) : x;
}

BINARY(add) { return T(Wrapping<T>(a) + Wrapping<T>(b)); }
BINARY(sub) { return T(Wrapping<T>(a) - Wrapping<T>(b)); }
BINARY(mul) { return T(Wrapping<T>(a) * Wrapping<T>(b)); }
BINARY(bit_and) { return T(a & b); }
BINARY(bit_or) { return T(a | b); }
BINARY(bit_xor) { return T(a ^ b); }
BINARY(shift_left) { return uint64(b) < 8 * sizeof(T) ? T(Wrapping<T>(a) << b) : T(0); }
BINARY(shift_right) {
  return uint64(b) < 8 * sizeof(T) ? T(a >> b) : T(is_signed<T> ? a >> (8 * sizeof(T) - 1) : 0);
}

BINARY(div) {
  if constexpr (is_float<T>) return a / b;
  return b == 0 ? T(0) : is_signed<T> && b == T(-1) ? neg(a) : T(a / b);
}

BINARY(rem) {
  if constexpr (is_float<T>) {
    return fmod(a, b);
  } else {
    return b == 0 || (is_signed<T> && b == T(-1)) ? T(0) : T(a % b);
  }
}

BINARY(pow) {
  if constexpr (is_float<T>) {
    return ::pow(a, b);
  } else {
    if (is_signed<T> && int64(b) < 0 && abs(a) != 1) return 0;
    T result = 1;
    for (uint64 rest = b; rest != 0; rest /= 2, a = mul(a, a)) {
      if (rest % 2 == 1) result = mul(result, a);
    }
    return result;
  }
}

BINARY(min) {
  if constexpr (is_same<T, float> && __CUDA_ARCH__ >= 800) {
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
  return a < b || a != a ? a : b;
}

BINARY(max) {
  if constexpr (is_same<T, float> && __CUDA_ARCH__ >= 800) {
    asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  }
  return a > b || a != a ? a : b;
}

COMPARISON(equal) { return a == b; }
COMPARISON(less) { return a < b; }
COMPARISON(less_equal) { return a <= b; }

template <class T>
DEVICE T select(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}

#undef UNARY
#undef BINARY
#undef COMPARISON

}  // namespace op

// Cheaper forms for values that are rounded to a half afterwards. Their errors are below that rounding.
namespace fast {

DEVICE float exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

DEVICE float tanh(float x) {
  asm("tanh.approx.f32 %0, %0;" : "+f"(x));
  return x;
}

constexpr float log2_e = 1.4426950408889634f;

DEVICE float div(float a, float b) { return __fdividef(a, b); }
DEVICE float exp(float x) { return exp2(x * log2_e); }
DEVICE float sigmoid(float x) { return div(1, 1 + exp(-x)); }

// x * (1 + tanh(y)) / 2
DEVICE float gate(float x, float y) { return fmaf(0.5f * x, tanh(y), 0.5f * x); }

DEVICE float silu(float x) { return gate(x, 0.5f * x); }
DEVICE float gelu_tanh(float x) { return gate(x, x * fmaf(x * x, 0.035677408f, 0.79788456f)); }

// A minimax fit, within 3.4e-5 of the form with erf. Its polynomial turns round beyond 7.
DEVICE float gelu(float x) {
  const float square = fminf(x * x, 49.0f);
  return gate(x, x * fmaf(fmaf(square, -0.00035711848f, 0.037038885f), square, 0.79747253f));
}

}  // namespace fast

/// A size that only the run knows. Dividing by it takes a few multiplications and no branch, so the compiler
/// can also move that out of a loop.
struct Divisor {
  Index value;
  /// 2^62 over the value, rounded down.
  uint64 reciprocal;

  DEVICE Index quotient(Unsigned n) const {
    // This is right, or too low by one.
    const Unsigned guess =
        sizeof(Index) == 4 ? __umulhi(2 * n, reciprocal >> 31) : __umul64hi(4 * n, reciprocal);
    return guess + (n - guess * value >= Unsigned(value));
  }
  DEVICE Index remainder(Unsigned n) const { return n - Unsigned(quotient(n)) * value; }
};
