// Products of bf16 and of small integers. Highway has no operations for their dot products, and its targets
// do not tell whether a processor has them, so they are written as instructions and asked for by name.

#include "cpu/narrow_multiplier.h"

#include <array>

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/narrow_multiplier.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3
namespace {

struct Bf16Words : PlainSums {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
    return sum;
  }
};

// Those of `low`, and then those of `high`.
HWY_INLINE __m512i to_bf16(Vector low, Vector high) {
  __m512i halves;  // NOLINT(*-init-variables)
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(halves) : "v"(high.raw), "v"(low.raw));
  return halves;
}

// Each segment writes zeros past its end. The next one covers them, and the last one's pad the row.
void round_rows(Tile to, const SegmentedRows& from) {
  const auto [starts, rows, segments, depth] = from;
  for (Index row = 0; row < rows; ++row) {
    for (Index segment = 0; segment < segments; ++segment) {
      const float* x = as<float>(starts[segment * rows + row]);
      std::uint16_t* halves = to.row<std::uint16_t>(row) + segment * depth;
      Index i = 0;
      for (; i + 2 * lanes <= depth; i += 2 * lanes)
        _mm512_storeu_si512(halves + i, to_bf16(load(x + i), load(x + i + lanes)));
      const auto rest = [&](Index at) HWY_ATTR { return at < depth ? load(x + at, depth - at) : splat(0); };
      _mm512_storeu_si512(halves + i, to_bf16(rest(i), rest(i + lanes)));
    }
  }
}

HWY_FLATTEN void round_columns(Tile to, Tile from, Index depth, Index columns) {
  const Ints pairs = hn::Iota(ints, 0) * hn::Set(ints, 0x10001) + hn::Set(ints, lanes << 16);
  for (Index row = 0; row < depth; row += 2) {
    for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
      const Vector next = row + 1 < depth ? load(from.row<float>(row + 1) + i, count) : splat(0);
      const __m512i halves = to_bf16(load(from.row<float>(row) + i, count), next);
      _mm512_storeu_si512(to.row<float>(row / 2) + i, _mm512_permutexvar_epi16(pairs.raw, halves));
    });
  }
}

}  // namespace

std::optional<NarrowMultiplier> bf16_multiplier() {
  if (!__builtin_cpu_supports("avx512bf16")) return std::nullopt;
  return NarrowMultiplier{tiled_multiplier<Bf16Words>(), 2, 0, round_rows, round_columns};
}
#else
std::optional<NarrowMultiplier> bf16_multiplier() { return std::nullopt; }
#endif

#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX2
namespace {

// A row is stored as unsigned bytes less its least element or 0, which follows it. A column is followed by
// its sum.
struct ByteWords {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(left.raw), "v"(right.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
#endif
    return sum;
  }

  static HWY_INLINE Vector end(Vector sum, const std::byte* least, const float* column_sums) {
    const Ints missing = hn::BitCast(ints, splat(*as<float>(least))) * hn::BitCast(ints, load(column_sums));
    return hn::ConvertTo(floats, hn::BitCast(ints, sum) + missing);
  }
};

// For processors with no dot product of bytes. Their instruction for pairs of bytes saturates at 2^15, which
// only reduced weights stay below.
struct ReducedByteWords : ByteWords {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    Vector products;
    asm("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(left.raw), "v"(right.raw), "m"(ones));
    return sum;
  }

  alignas(Vector) static constexpr auto ones = [] {
    std::array<std::int16_t, 2 * lanes> all{};
    all.fill(1);
    return all;
  }();
};

// Other weights meet pairs of int16 there.
struct ShortWords {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    Vector products;
    asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
        : "+v"(sum.raw), "=&v"(products.raw)
        : "v"(left.raw), "v"(right.raw));
    return sum;
  }

  static HWY_INLINE Vector end(Vector sum, const std::byte* /*left*/, const float* /*right*/) {
    return hn::ConvertTo(floats, hn::BitCast(ints, sum));
  }
};

HWY_INLINE Ints load_integers(const float* from, Index count) { return hn::NearestInt(load(from, count)); }

// Calls `use(integers, position)` for each vector of a row, in order.
HWY_INLINE void for_each_in_row(const SegmentedRows& from, Index row, const auto& use) {
  for (Index segment = 0; segment < from.segments; ++segment) {
    const float* x = as<float>(from.starts[segment * from.rows + row]);
    for_each_vector(from.depth, [&](Index i, Index count)
                                    HWY_ATTR { use(load_integers(x + i, count), segment * from.depth + i); });
  }
}

HWY_FLATTEN void shift_rows(Tile to, const SegmentedRows& shared) {
  constexpr hn::Rebind<std::uint8_t, Floats> bytes;
  const SegmentedRows from = shared;
  for (Index row = 0; row < from.rows; ++row) {
    Ints least = hn::Zero(ints);
    for_each_in_row(from, row, [&](Ints x, Index) HWY_ATTR { least = hn::Min(least, x); });
    least = hn::MinOfLanes(ints, least);
    // What pads the last word meets zeros.
    for_each_in_row(from, row, [&, shifted = to.row<std::uint8_t>(row)](Ints x, Index at) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(bytes, x - least), bytes, shifted + at);
    });
    to.row<std::int32_t>(row)[ceil_div(from.segments * from.depth, 4)] = hn::GetLane(least);
  }
}

HWY_FLATTEN void shorten_rows(Tile to, const SegmentedRows& shared) {
  constexpr hn::Rebind<std::int16_t, Floats> shorts;
  const SegmentedRows from = shared;
  for (Index row = 0; row < from.rows; ++row) {
    for_each_in_row(from, row, [&, shortened = to.row<std::int16_t>(row)](Ints x, Index at) HWY_ATTR {
      hn::StoreU(hn::DemoteTo(shorts, x), shorts, shortened + at);
    });
  }
}

template <int bits>
HWY_FLATTEN void pack_columns(Tile to, Tile from, Index depth, Index columns) {
  constexpr Index factors = 32 / bits;
  for_each_vector(columns, [&](Index i, Index count) HWY_ATTR {
    Ints sums = hn::Zero(ints);
    for (Index first = 0; first < depth; first += factors) {
      Ints word = hn::Zero(ints);
      for (int place = 0; place < std::min(factors, depth - first); ++place) {
        const Ints factor = load_integers(from.row<float>(first + place) + i, count);
        sums += factor;
        word |= hn::ShiftLeftSame(factor & hn::Set(ints, (1 << bits) - 1), bits * place);
      }
      hn::StoreU(word, ints, to.row<std::int32_t>(first / factors) + i);
    }
    if constexpr (bits == 8) hn::StoreU(sums, ints, to.row<std::int32_t>(ceil_div(depth, factors)) + i);
  });
}

}  // namespace

std::optional<NarrowMultiplier> byte_multiplier(bool has_reduced_weights) {
  if (lanes == 16 ? __builtin_cpu_supports("avx512vnni") : __builtin_cpu_supports("avxvnni"))
    return NarrowMultiplier{tiled_multiplier<ByteWords>(), 4, 1, shift_rows, pack_columns<8>};
  if (has_reduced_weights)
    return NarrowMultiplier{tiled_multiplier<ReducedByteWords>(), 4, 1, shift_rows, pack_columns<8>};
  return NarrowMultiplier{tiled_multiplier<ShortWords>(), 2, 0, shorten_rows, pack_columns<16>};
}
#else
std::optional<NarrowMultiplier> byte_multiplier(bool /*has_reduced_weights*/) { return std::nullopt; }
#endif

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(bf16_multiplier);
HWY_EXPORT(byte_multiplier);

std::optional<NarrowMultiplier> bf16_multiplier() { return HWY_DYNAMIC_DISPATCH(bf16_multiplier)(); }
std::optional<NarrowMultiplier> byte_multiplier(bool has_reduced_weights) {
  return HWY_DYNAMIC_DISPATCH(byte_multiplier)(has_reduced_weights);
}

}  // namespace stoker::kernels
#endif
