// Products of fp32, in tiles that fill the vector registers.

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
    return hn::MulAdd(left, right, sum);
  }
};

}  // namespace

Multiplier vector_multiplier() { return {multiply<Fp32Words>, lanes, panel_vectors}; }

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(vector_multiplier);

Multiplier vector_multiplier() { return HWY_DYNAMIC_DISPATCH(vector_multiplier)(); }

}  // namespace stoker::kernels
#endif
