#include "ops/normalization.h"

#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::onnx {
namespace {

double epsilon(Call& in) { return in.real("epsilon", 1e-5F); }

// Before opset 13 these worked on all axes from the given one on, as if they were one.
template <Edge (*Function)(Edge, int)>
Edge along_axis(Call& in) {
  const Edge x = in.input(0);
  if (in.opset() >= 13) return Function(x, in.axis(x->rank(), -1));
  const int axis = in.axis(x->rank(), x->rank() > 1 ? 1 : 0);
  return reshape(Function(ops::flatten(x, axis, x->rank()), axis), x->shape);
}

Edge hardmax(Edge x, int axis) {
  return cast(ops::equal(ops::positions(x, axis), arg_reduce(Reduction::max, x, axis)), x->type);
}

Edges batch_normalization(Call& in) {
  const Edge x = in.input(0);
  if (!in.flag("training_mode")) {
    return {ops::batch_norm(x, in.input(1), in.input(2), in.input(3), in.input(4), epsilon(in))};
  }
  Axes axes = ops::axis_range(0, x->rank());
  std::erase(axes, 1);
  const Edge mean = ops::flatten(ir::mean(x, axes));
  const Edge variance = ops::flatten(ops::variance(x, axes));
  const double momentum = in.real("momentum", 0.9F);
  const auto update = [&](Edge old, Edge now) {
    return old * momentum + cast(now, old->type) * (1 - momentum);
  };
  return {ops::batch_norm(x, in.input(1), in.input(2), mean, variance, epsilon(in)),
          update(in.input(3), mean), update(in.input(4), variance)};
}

Edges layer_normalization(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.axis(x->rank(), -1);
  const Edge y = ops::affine(ops::layer_norm(x, axis, epsilon(in)), in.input(1), in.optional_input(2));
  if (in.output_count() == 1) return {y};
  const Axes axes = ops::axis_range(axis, x->rank());
  const Edge stashed = cast(x, in.type("stash_type", DataType::fp32));
  return {y, mean(stashed, axes), 1.0 / ops::sqrt(ops::variance(stashed, axes) + epsilon(in))};
}

Edge rms_normalization(Call& in) {
  const Edge x = in.input(0);
  return ops::affine(ops::layer_norm(x, in.axis(x->rank(), -1), epsilon(in), false), in.input(1), {});
}

// PyTorch writes a group norm as one of these that neither scales nor shifts, between reshapes.
Edge instance_normalization(Call& in) {
  const Edge x = in.input(0);
  const auto unless = [&](Edge vector, double neutral) {
    return vector->elements() == ops::size(x, 1) && ir::uniform_value(vector) == neutral ? Edge() : vector;
  };
  return ops::group_norm(x, ops::size(x, 1), unless(in.input(1), 1), unless(in.input(2), 0), epsilon(in));
}

Edge group_normalization(Call& in) {
  const Edge x = in.input(0);
  const std::int64_t groups = in.integer("num_groups");
  expect(groups > 0, "there are {} groups", groups);
  // Opset 18 has a scale and a bias for each group, and later ones for each channel.
  const auto per_channel = [&](Edge vector) {
    return ops::size(vector, 0) == groups ? ops::repeat_each(vector, 0, ops::size(x, 1) / groups) : vector;
  };
  return ops::group_norm(x, groups, per_channel(in.input(1)), per_channel(in.input(2)), epsilon(in));
}

Edge lp_normalization(Call& in) {
  const Edge x = ops::widen(in.input(0));
  const Edge norm = ops::lp_norm(x, {in.axis(x->rank(), -1)}, static_cast<double>(in.integer("p", 2)));
  return cast(select(ops::equal(norm, 0), number_like(x, 0), x / norm), in.input(0)->type);
}

Edge mean_variance_normalization(Call& in) {
  const Edge x = ops::widen(in.input(0));
  const Axes axes = ops::normalize_axes(in.integers("axes", {0, 2, 3}), x->rank());
  return cast((x - mean(x, axes)) / (ops::sqrt(ops::variance(x, axes)) + 1e-9), in.input(0)->type);
}

Edge local_response(Call& in) {
  return ops::local_response_norm(in.input(0), in.integer("size"), in.real("alpha", 1e-4F),
                                  in.real("beta", 0.75), in.real("bias", 1));
}

constexpr auto table = std::to_array<Operator>({
    {"BatchNormalization", 1, batch_normalization, "Training mode from opset 14."},
    {"GroupNormalization", 18, group_normalization},
    {"Hardmax", 1, along_axis<hardmax>},
    {"InstanceNormalization", 1, instance_normalization},
    {"LRN", 1, local_response},
    {"LayerNormalization", 1, layer_normalization, "Also before opset 17, as ONNX Runtime writes it."},
    {"LogSoftmax", 1, along_axis<ir::log_softmax>},
    {"LpNormalization", 1, lp_normalization},
    {"MeanVarianceNormalization", 9, mean_variance_normalization},
    {"RMSNormalization", 23, rms_normalization},
    {"SimplifiedLayerNormalization", 1, rms_normalization, "ONNX Runtime's name for RMSNormalization."},
    {"Softmax", 1, along_axis<ir::softmax>},
});

}  // namespace

Table normalization_operators() { return table; }

}  // namespace stoker::onnx
