// A tile of results in vector registers. Highway includes this once for each instruction set.

#if defined(STOKER_CPU_SIMD_SUMS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef STOKER_CPU_SIMD_SUMS_INL_H
#undef STOKER_CPU_SIMD_SUMS_INL_H
#else
#define STOKER_CPU_SIMD_SUMS_INL_H
#endif

#include "cpu/memory.h"
#include "cpu/output.h"
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

/// Keeps the compiler from seeing how `value` came about.
template <class T>
HWY_INLINE T opaque(T value) {
  asm("" : "+r"(value));
  return value;
}

HWY_INLINE Vector add_product(Vector sum, Vector left, Vector right) {
#if HWY_TARGET == HWY_AVX2
  // Given the choice of the instruction's forms, GCC moves the sums from register to register, and spills.
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
  return sum;
#else
  return hn::MulAdd(left, right, sum);
#endif
}

template <int rows, int vectors>
struct Sums {
  HWY_INLINE Sums() {
    STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
      STOKER_UNROLLED for (int i = 0; i < vectors; ++i) at[row][i] = hn::Zero(floats);
    }
  }

  /// Finishes and stores those of the sums that lie within `region` of the output.
  HWY_INLINE void write(const Output& output, Region region) {
    const Index last_count = region.columns - (vectors - 1) * lanes;
    const auto count = [&](int i) { return i + 1 < vectors ? lanes : last_count; };
    const auto each_in = [&](Tile tile, const auto& use) HWY_ATTR {
      float* start = tile.row<float>(region.row) + region.column;
      STOKER_UNROLLED for (int row = 0; row < rows; ++row) {
        if (row >= region.rows) break;
        STOKER_UNROLLED for (int i = 0; i < vectors; ++i) use(at[row][i], start + i * lanes, count(i));
        start = as<float>(reinterpret_cast<std::byte*>(start) + tile.stride);
      }
    };
    const auto add = [](Vector& sum, const float* from, Index size) HWY_ATTR { sum += load(from, size); };

    const Finish& finish = output.finish;
    if (output.accumulates) each_in(output.tile, add);
    if (finish.bias != nullptr) each_in({finish.bias, 0}, add);
    if (finish.residual.data != nullptr) each_in(finish.residual, add);
    if (finish.has_low) {
      each_in(output.tile,
              [low = splat(finish.low)](Vector& sum, float*, Index) HWY_ATTR { sum = at_least(sum, low); });
    }
    if (finish.has_high) {
      each_in(output.tile,
              [high = splat(finish.high)](Vector& sum, float*, Index) HWY_ATTR { sum = at_most(sum, high); });
    }
    each_in(output.tile, [](Vector& sum, float* to, Index size) HWY_ATTR { store(sum, to, size); });
  }

  Vector at[rows][vectors];
};

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
