#include "ops/quantization.h"

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {

Edge quantize(Edge x, Edge scale, Edge zero, DataType type, const Encoding& encoding) {
  const auto range = integer_range(type);
  Edge steps = widen(cast(x, scale->type) / scale);
  if (range) steps = round(steps);
  if (zero) steps = steps + convert(zero, steps->type);
  return convert(range ? clamp(steps, range->first, range->second) : steps, type, encoding);
}

Edge dequantize(Edge x, Edge scale, Edge zero, DataType type) {
  const Edge steps = integer_range(x->type) ? centered(x, zero) : decode(x);
  return cast(cast(steps, DataType::fp32) * convert(scale, DataType::fp32), type);
}

Edge centered(Edge x, Edge zero) {
  return zero ? convert(x, DataType::int32) - convert(zero, DataType::int32) : convert(x, DataType::int32);
}

Edges quantize_dynamically(Edge x) {
  const auto extreme = [&](Reduction reduction) {
    return reshape(reduce(reduction, x, axis_range(0, x->rank())), {});
  };
  const Edge least = minimum(extreme(Reduction::min), 0);
  const Edge span = maximum(extreme(Reduction::max), 0) - least;
  const Edge scale = keep_if(~equal(span, 0), span, 1) / 255;
  const Edge zero = round_to(-least / scale, DataType::uint8);
  return {quantize(x, scale, zero, DataType::uint8), scale, zero};
}

}  // namespace stoker::ops
