#include "cpu/overlap.h"

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/overlap.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {

HWY_FLATTEN bool is_covered(const Box& box, Tile kept, Index count, float threshold) {
  for (Index i = 0; i < count; i += lanes) {
    // The lanes past the end hold empty boxes, which overlap nothing.
    const auto field = [&](int row) HWY_ATTR { return load(kept.row<float>(row) + i, count - i); };
    const auto shared = [&](int axis) HWY_ATTR {
      return at_least(hn::Min(field(axis + 2), splat(box[axis + 2])) - hn::Max(field(axis), splat(box[axis])),
                      splat(0));
    };
    const Vector intersection = shared(0) * shared(1);
    const Vector share = intersection / (field(4) + splat(box[4]) - intersection);
    if (!hn::AllFalse(floats, hn::And(intersection > splat(0), share > splat(threshold)))) return true;
  }
  return false;
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(is_covered);

bool is_covered(const Box& box, Tile kept, Index count, float threshold) {
  return HWY_DYNAMIC_DISPATCH(is_covered)(box, kept, count, threshold);
}

}  // namespace stoker::kernels
#endif
