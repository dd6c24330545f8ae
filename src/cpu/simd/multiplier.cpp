// Products of fp32 and int32, in tiles that fill the vector registers.

#include "cpu/multiplier.h"

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/multiplier.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

struct Fp32Words : PlainSums {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
#if HWY_TARGET == HWY_AVX2
    // Given the choice of the instruction's forms, GCC moves the sums from register to register, and spills.
    asm("vfmadd231ps %2, %1, %0" : "+x"(sum.raw) : "x"(left.raw), "x"(right.raw));
    return sum;
#else
    return hn::MulAdd(left, right, sum);
#endif
  }
};

struct Int32Words : PlainSums {
  static HWY_INLINE Vector add_products(Vector sum, Vector left, Vector right) {
    const auto bits = [](Vector x) HWY_ATTR { return hn::BitCast(words, x); };
    return hn::BitCast(floats, bits(sum) + bits(left) * bits(right));
  }
};

}  // namespace

Multiplier vector_multiplier() { return tiled_multiplier<Fp32Words>(); }
Multiplier int32_multiplier() { return tiled_multiplier<Int32Words, 2>(); }

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(vector_multiplier);
HWY_EXPORT(int32_multiplier);

Multiplier vector_multiplier() { return HWY_DYNAMIC_DISPATCH(vector_multiplier)(); }
Multiplier int32_multiplier() { return HWY_DYNAMIC_DISPATCH(int32_multiplier)(); }

}  // namespace stoker::kernels
#endif
