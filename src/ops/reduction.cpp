#include "ops/reduction.h"

#include <cmath>

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {

Edge average(Edge x, const Axes& axes) {
  if (is_float(x->type)) return mean(x, axes);
  Dim count = 1;
  for (const int axis : axes) count = count * size(x, axis);
  const Edge total = sum(cast(x, size_of(x->type) < 8 ? DataType::int64 : x->type), axes);
  return cast(total / dim_like(total, count), x->type);
}

Edge variance(Edge x, const Axes& axes) {
  const Edge centered = widen(x) - mean(widen(x), axes);
  return cast(mean(centered * centered, axes), x->type);
}

Edge l2_norm(Edge x, const Axes& axes) { return cast(sqrt(sum(as_real(x) * as_real(x), axes)), x->type); }

Edge lp_norm(Edge x, const Axes& axes, double p) {
  if (p == 0) return sum(cast(cast(x, DataType::boolean), x->type), axes);
  if (std::isinf(p)) return reduce(p > 0 ? Reduction::max : Reduction::min, abs(x), axes);
  if (p == 1) return sum(abs(x), axes);
  if (p == 2) return l2_norm(x, axes);
  const Edge real = as_real(x);
  return cast(power(sum(power(abs(real), number_like(real, p)), axes), number_like(real, 1 / p)), x->type);
}

Edge log_sum_exp(Edge x, const Axes& axes) {
  const Edge real = as_real(x);
  const Edge largest = reduce(Reduction::max, real, axes);
  const Edge shift = keep_if(~is_infinite(largest), largest);
  return cast(log(sum(exp(real - shift), axes)) + shift, x->type);
}

Edge any(Edge x) { return reshape(reduce(Reduction::max, flatten(x), {0}), {}); }

Edge last_arg_reduce(Reduction reduction, Edge x, int axis) {
  return dim_value(*x->graph, size(x, axis) - 1) - arg_reduce(reduction, flip(x, axis), axis);
}

Edge accumulate(Reduction reduction, Edge x, int axis, bool exclusive, bool reverse) {
  if (reverse) return flip(accumulate(reduction, flip(x, axis), axis, exclusive, false), axis);
  if (exclusive)
    x = slice_axis(pad_axis(x, axis, 1, 0, reduction == Reduction::sum ? 0 : 1), axis, 0, size(x, axis));
  return cumulate(reduction, x, axis);
}

}  // namespace stoker::ops
