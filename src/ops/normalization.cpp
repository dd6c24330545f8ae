#include "ops/normalization.h"

#include "base/error.h"
#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

Edge per_channel(Edge vector, Edge x) {
  if (!vector) return vector;
  // Old models may give statistics for every position of a sample.
  return cast(vector->rank() > 1 ? vector : along(vector, 1, std::max(x->rank(), 2)), x->type);
}

}  // namespace

Edge affine(Edge x, Edge scale, Edge bias) {
  if (scale) x = cast(x, scale->type) * scale;
  return bias ? x + cast(bias, x->type) : x;
}

Edge layer_norm(Edge x, int first, double epsilon, bool center) {
  first = axis_of(x, first);
  return reshape(normalize(flatten(x, first, x->rank()), first, epsilon, center), x->shape);
}

Edge batch_norm(Edge x, Edge scale, Edge bias, Edge mean, Edge variance, double epsilon) {
  if (x->rank() == 0) fail(ErrorCode::invalid_model, "a scalar has no channels to normalize");
  if (x->rank() == 1) return flatten(batch_norm(unsqueeze(x, {1}), scale, bias, mean, variance, epsilon));
  const auto wide = [&](Edge vector) { return cast(vector, is_half(x->type) ? DataType::fp32 : x->type); };
  const Edge factor = wide(scale) / sqrt(wide(variance) + epsilon);
  return affine(x, per_channel(factor, x), per_channel(wide(bias) - wide(mean) * factor, x));
}

Edge group_norm(Edge x, const Dim& groups, Edge scale, Edge bias, double epsilon) {
  const Edge grouped = unflatten(x, 1, {groups, groups == size(x, 1) ? 1 : size(x, 1) / groups});
  return affine(reshape(layer_norm(grouped, 2, epsilon), x->shape), per_channel(scale, x),
                per_channel(bias, x));
}

Edge local_response_norm(Edge x, std::int64_t channels, double alpha, double beta, double bias) {
  expect(channels > 0, "the size is {}", channels);
  std::vector<ir::Sliding> axes(x->rank());
  axes[axis_of(x, 1)] = {.size = channels, .before = (channels - 1) / 2, .after = channels / 2};
  const Edge wide = widen(x);
  const Edge energy =
      window(Reduction::sum, wide * wide, axes) * (alpha / static_cast<double>(channels)) + bias;
  return cast(wide * power(energy, number_like(wide, -beta)), x->type);
}

}  // namespace stoker::ops
