// Vectors of fp32 and functions of them. Highway includes this once for each instruction set.

#if defined(STOKER_CPU_SIMD_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CPU_SIMD_VECTOR_INL_H
#undef STOKER_CPU_SIMD_VECTOR_INL_H
#else
#define STOKER_CPU_SIMD_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <limits>
#include <numbers>

#include "cpu/layout.h"

// An array of vectors stays in registers only if every loop over it is unrolled.
#define STOKER_UNROLLED _Pragma("GCC unroll 20")

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vector = hn::Vec<Floats>;
inline constexpr Floats floats;
inline constexpr hn::RebindToSigned<Floats> ints;
using Ints = hn::Vec<decltype(ints)>;
inline constexpr hn::RebindToUnsigned<Floats> words;
inline constexpr Index lanes = hn::MaxLanes(floats);
inline constexpr float infinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vector splat(float value) { return hn::Set(floats, value); }

/// Touches only the first `count` elements, of which there is at least one. Other lanes are zero.
template <class Tag>
HWY_INLINE hn::Vec<Tag> load(Tag tag, const hn::TFromD<Tag>* from, Index count) {
  if (count >= lanes) return hn::LoadU(tag, from);
  // AVX2 has masks for whole words only.
  if constexpr (!HWY_MEM_OPS_MIGHT_FAULT || (HWY_TARGET == HWY_AVX2 && sizeof *from == 4))
    return hn::MaskedLoad(hn::FirstN(tag, count), tag, from);
  hn::TFromD<Tag> padded[lanes] = {};
  for (Index i = 0; i < lanes; ++i) padded[i] = i < count ? from[i] : 0;
  return hn::LoadU(tag, padded);
}

/// Stores less than a vector.
template <class Tag>
HWY_INLINE void store_part([[maybe_unused]] Tag tag, hn::Vec<Tag> value, hn::TFromD<Tag>* to, Index count) {
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_SCALAR
  hn::BlendedStore(value, hn::FirstN(tag, count), tag, to);
#else
  // A half, a quarter and so on, one for each bit of the count. AMD's masked store is slower.
  if constexpr (constexpr Index size = hn::MaxLanes(Tag()) / 2; size > 0) {
    constexpr hn::Half<Tag> half;
    auto rest = hn::LowerHalf(half, value);
    if ((count & size) != 0) {
      hn::StoreU(rest, half, to);
      rest = hn::UpperHalf(half, value);
    }
    store_part(half, rest, to + (count & size), count);
  }
#endif
}

template <class Tag>
HWY_INLINE void store(Tag tag, hn::Vec<Tag> value, hn::TFromD<Tag>* to, Index count) {
  if (count >= lanes) return hn::StoreU(value, tag, to);
  store_part(tag, value, to, count);
}

HWY_INLINE Vector load(const float* from, Index count = lanes) { return load(floats, from, count); }
HWY_INLINE void store(Vector value, float* to, Index count = lanes) { store(floats, value, to, count); }

/// Calls `body(start, count)` for each vector of a row. Unrolling pays for a body of a few instructions.
template <int unrolled = 1, class Body>
HWY_INLINE void for_each_vector(Index size, const Body& body) {
  Index start = 0;
  for (; unrolled > 1 && start + unrolled * lanes <= size; start += unrolled * lanes) {
    STOKER_UNROLLED for (int i = 0; i < unrolled; ++i) body(start + i * lanes, lanes);
  }
  for (; start + lanes <= size; start += lanes) body(start, lanes);
  if (start < size) body(start, size - start);
}

// Both keep a NaN in `x`. So do x86's own instructions, which give their second operand if either is one.
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::Max(low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::Min(high, x); }
#else
HWY_INLINE Vector at_least(Vector x, Vector low) { return hn::IfThenElse(x < low, low, x); }
HWY_INLINE Vector at_most(Vector x, Vector high) { return hn::IfThenElse(x > high, high, x); }
#endif

HWY_INLINE float sum_of_lanes(Vector x) { return hn::GetLane(hn::SumOfLanes(floats, x)); }
HWY_INLINE Vector multiply_add(Vector a, Vector b, Vector c) { return hn::MulAdd(a, b, c); }
HWY_INLINE Vector absolute(Vector x) { return hn::Abs(x); }
HWY_INLINE Vector shift_into_exponent(Vector x) {
  return hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(words, x)));
}

// Below, V is a `Vector` or a `Bunch`.

/// The coefficients start with that of the highest power.
template <class V, class... Rest>
HWY_INLINE V polynomial(V x, float first, Rest... rest) {
  V sum = splat(first);
  ((sum = multiply_add(sum, x, splat(rest))), ...);
  return sum;
}

/// An exponent of 2, cut at the nearest integer.
template <class V>
struct Exponent {
  V fraction, whole_power;
};

/// For an `x` from -127 to 128.
template <class V>
HWY_INLINE Exponent<V> cut_exponent(V x) {
  // Adding this leaves the integer, biased as an exponent is, in the lowest bits.
  const Vector rounder = splat(0x1.8p23F + 127);
  const V biased = x + rounder;
  return {x - (biased - rounder), shift_into_exponent(biased)};
}

/// For an `x` that is at most 128. Powers beyond the normal numbers, or nearly so, are zero or infinite.
template <class V>
HWY_INLINE V exp2_normal(V x) {
  const auto [fraction, whole_power] = cut_exponent(at_least(x, splat(-127)));
  return whole_power * polynomial(fraction, 0.00132647273F, 0.00967151299F, 0.0555073358F, 0.240222424F,
                                  0.693147004F, 1.0F);
}

/// For an `x` that is not positive. Its error is small beside 1, which suits a softmax.
HWY_INLINE Vector exp_of_negative(Vector x) { return exp2_normal(x * splat(std::numbers::log2e_v<float>)); }

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
