// The casts that networks spend their time in, as vector loops.

#include "cpu/loops.h"
#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/casts.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// Highway's own conversions to the half types do not round to nearest on every instruction set.

using Words = hn::Vec<decltype(words)>;

HWY_INLINE Words word(std::uint32_t value) { return hn::Set(words, value); }

HWY_INLINE Vector from_integer(Words bits) { return hn::ConvertTo(floats, hn::BitCast(ints, bits)); }
HWY_INLINE Vector from_bf16(Words bits) { return hn::BitCast(floats, hn::ShiftLeft<16>(bits)); }

HWY_INLINE Vector from_fp16(Words bits) {
  const Words shifted = hn::ShiftLeft<13>(bits & word(0x7FFF));
  const Words exponent = bits & word(0x7C00);
  const Words rebias = hn::IfThenElse(exponent == word(0x7C00), word(224U << 23), word(112U << 23));
  const Vector subnormal = from_integer(bits & word(0x3FF)) * splat(0x1p-24F);
  const Words size = hn::IfThenElse(exponent == word(0), hn::BitCast(words, subnormal), shifted + rebias);
  return hn::BitCast(floats, size | hn::ShiftLeft<16>(bits & word(0x8000)));
}

template <int dropped>
HWY_INLINE Words round_to_even(Words bits) {
  return hn::ShiftRight<dropped>(bits + word((1U << (dropped - 1)) - 1) +
                                 (hn::ShiftRight<dropped>(bits) & word(1)));
}

HWY_INLINE Words to_bf16(Vector x) {
  const Words bits = hn::BitCast(words, x);
  return hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), hn::ShiftRight<16>(bits) | word(0x40),
                        round_to_even<16>(bits));
}

HWY_INLINE Words to_fp16(Vector x) {
  const Vector size = at_most(hn::Abs(x), splat(65536));
  const Words subnormal = hn::BitCast(words, size + splat(0.5F)) & word(0x7FF);
  const Words normal = round_to_even<13>(hn::BitCast(words, size) - word(112U << 23));
  const Words number = hn::IfThenElse(hn::RebindMask(words, size < splat(0x1p-14F)), subnormal, normal);
  const Words sign = hn::ShiftRight<16>(hn::BitCast(words, x)) & word(0x8000);
  return sign | hn::IfThenElse(hn::RebindMask(words, hn::IsNaN(x)), word(0x7E00), number);
}

constexpr hn::Rebind<std::uint16_t, Floats> halves;

template <Vector (*convert)(Words)>
HWY_FLATTEN void widen(Tile result, const Tile* operands, Index rows, Index columns) {
  const Tile x = operands[0];
  for (Index row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
      const auto bits = load(halves, x.row<std::uint16_t>(row) + i, count);
      store(convert(hn::PromoteTo(words, bits)), result.row<float>(row) + i, count);
    });
  }
}

template <Words (*convert)(Vector)>
HWY_FLATTEN void narrow(Tile result, const Tile* operands, Index rows, Index columns) {
  const Tile x = operands[0];
  for (Index row = 0; row < rows; ++row) {
    for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
      const Ints bits = hn::BitCast(ints, convert(load(x.row<float>(row) + i, count)));
      store(halves, hn::DemoteTo(halves, bits), result.row<std::uint16_t>(row) + i, count);
    });
  }
}

// The casts of quantized models. Each element passes through an int32 lane.

template <class To, class From>
HWY_INLINE Ints load_ints(const From* from, Index count) {
  const auto x = load(hn::Rebind<From, Floats>(), from, count);
  if constexpr (std::is_same_v<From, float>) {
    const Vector number = hn::IfThenZeroElse(hn::IsNaN(x), x);
    using Limits = std::numeric_limits<To>;
    // ConvertTo saturates to int32, but DemoteTo is right only for what fits the narrower type.
    return hn::ConvertTo(
        ints, sizeof(To) == 1 ? hn::Clamp(number, splat(Limits::min()), splat(Limits::max())) : number);
  } else if constexpr (sizeof(From) == 1) {
    return hn::PromoteTo(ints, x);
  } else {
    return x;
  }
}

template <class To>
HWY_INLINE void store_ints(Ints x, To* to, Index count) {
  constexpr hn::Rebind<To, Floats> tag;
  if constexpr (std::is_same_v<To, float>) {
    store(tag, hn::ConvertTo(tag, x), to, count);
  } else if constexpr (sizeof(To) == 1) {
    store(tag, hn::DemoteTo(tag, x), to, count);
  } else {
    store(tag, x, to, count);
  }
}

template <class From, class To>
HWY_FLATTEN void integer_cast(Tile result, const Tile* operands, Index rows, Index columns) {
  for (Index row = 0; row < rows; ++row) {
    for_each_vector(columns,
                    [from = operands[0].row<From>(row), to = result.row<To>(row)](Index i, Index count)
                        HWY_ATTR { store_ints(load_ints<To>(from + i, count), to + i, count); });
  }
}

template <class From>
Loop widening_loop(DataType to) {
  if (to == DataType::fp32) return integer_cast<From, float>;
  return to == DataType::int32 ? integer_cast<From, std::int32_t> : nullptr;
}

Loop narrowing_loop(DataType to) {
  switch (to) {
    case DataType::fp16: return narrow<to_fp16>;
    case DataType::bf16: return narrow<to_bf16>;
    case DataType::int32: return integer_cast<float, std::int32_t>;
    case DataType::int8: return integer_cast<float, std::int8_t>;
    case DataType::uint8: return integer_cast<float, std::uint8_t>;
    default: return nullptr;
  }
}

}  // namespace

Loop find_vector_cast(DataType from, DataType to) {
  switch (from) {
    case DataType::fp32: return narrowing_loop(to);
    case DataType::fp16: return to == DataType::fp32 ? widen<from_fp16> : nullptr;
    case DataType::bf16: return to == DataType::fp32 ? widen<from_bf16> : nullptr;
    case DataType::int32: return widening_loop<std::int32_t>(to);
    case DataType::int8: return widening_loop<std::int8_t>(to);
    case DataType::uint8: return widening_loop<std::uint8_t>(to);
    default: return nullptr;
  }
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(find_vector_cast);

Loop find_vector_cast(DataType from, DataType to) { return HWY_DYNAMIC_DISPATCH(find_vector_cast)(from, to); }

}  // namespace stoker::kernels
#endif
