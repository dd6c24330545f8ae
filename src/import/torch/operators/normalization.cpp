#include "ops/normalization.h"

#include <array>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::torch {
namespace {

double epsilon(Call& in) { return in.real("eps", 1e-5); }

// A half input may come with fp32 weights.
Edge like_input(Call& in, Edge y) { return cast(y, in.tensor().type()); }

Edge batch_norm(Call& in) {
  const Edge x = in.self();
  const auto vector = [&](Call::Name name, double usual) {
    return in.has(name) ? in.edge(name) : ops::full(in.graph(), x->type, {ops::size(x, 1)}, usual);
  };
  const auto normalize = [&](Edge mean, Edge variance) {
    return ops::batch_norm(x, vector("weight", 1), vector("bias", 0), mean, variance, epsilon(in));
  };
  if (!in.flag("training")) return normalize(in.edge("running_mean"), in.edge("running_var"));
  if (in.has("running_mean"))
    fail(ErrorCode::unsupported, "the model was saved in training mode. Call eval() on it first");
  Axes axes = ops::axis_range(0, x->rank());
  std::erase(axes, 1);
  return normalize(ops::flatten(mean(ops::widen(x), axes)), ops::flatten(ops::variance(ops::widen(x), axes)));
}

// The other two results are for the backward pass.
Edges native_batch_norm(Call& in) {
  const Edge unused = ops::zeros(in.graph(), in.tensor().type(), {0});
  return {batch_norm(in), unused, unused};
}

Edge group_norm_of(Call& in, const Dim& groups) {
  return ops::group_norm(in.self(), groups, in.optional("weight"), in.optional("bias"), epsilon(in));
}

Edge group_norm(Call& in) { return group_norm_of(in, in.dim("num_groups")); }

Edge instance_norm(Call& in) {
  return in.flag("use_input_stats") ? group_norm_of(in, ops::size(in.self(), 1)) : batch_norm(in);
}

int first_normalized(Call& in) { return ops::axis_of(in.self(), -std::ssize(in.dims("normalized_shape"))); }

Edge layer_norm(Call& in) {
  return like_input(in, ops::affine(ops::layer_norm(in.self(), first_normalized(in), epsilon(in)),
                                    in.optional("weight"), in.optional("bias")));
}

Edges with_statistics(Call& in, Edge y, Edge x, int first) {
  const Axes axes = ops::axis_range(first, x->rank());
  return {y, mean(x, axes), 1 / ops::sqrt(ops::variance(x, axes) + epsilon(in))};
}

Edges native_layer_norm(Call& in) {
  return with_statistics(in, layer_norm(in), in.self(), first_normalized(in));
}

Edges native_group_norm(Call& in) {
  const Dims groups{ops::size(in.self(), 0), in.dim("num_groups")};
  const Edges results = with_statistics(
      in, group_norm(in), reshape(in.self(), ops::join(groups, {ops::remaining_size(in.self(), groups)})), 2);
  return {results[0], reshape(results[1], groups), reshape(results[2], groups)};
}

Edge rms_norm(Call& in) {
  const double epsilon = in.real("eps", in.tensor().type() == DataType::fp64 ? 0x1p-52 : 0x1p-23);
  return like_input(in, ops::affine(ops::layer_norm(in.self(), first_normalized(in), epsilon, false),
                                    in.optional("weight"), {}));
}

Edge weight_norm(Call& in) {
  const Edge x = in.self();
  Axes axes = ops::axis_range(0, x->rank());
  // Here -1 means that no axis is kept.
  std::erase(axes, in.integer("dim", 0));
  return x * (in.edge("g") / ops::l2_norm(x, axes));
}

constexpr std::string_view training_note = "In training mode only without running statistics.";

constexpr auto table = std::to_array<Operator>({
    {"_native_batch_norm_legit", "self weight bias training:bool momentum eps", native_batch_norm},
    {"_native_batch_norm_legit_no_training", "self weight bias running_mean running_var momentum eps",
     native_batch_norm},
    {"_weight_norm", "self g dim", weight_norm},
    {"batch_norm", "self weight bias running_mean running_var training momentum eps cudnn_enabled",
     batch_norm, training_note},
    {"group_norm", "self num_groups weight bias eps cudnn_enabled", group_norm},
    {"instance_norm", "self weight bias running_mean running_var use_input_stats momentum eps cudnn_enabled",
     instance_norm},
    {"layer_norm", "self normalized_shape weight bias eps cudnn_enable", layer_norm},
    {"native_batch_norm", "self weight bias running_mean running_var training momentum eps",
     native_batch_norm, training_note},
    {"native_group_norm", "self weight bias N C HxW num_groups eps", native_group_norm},
    {"native_layer_norm", "self normalized_shape weight bias eps", native_layer_norm},
    {"rms_norm", "self normalized_shape weight eps", rms_norm},
});

}  // namespace

Table normalization_operators() { return table; }

}  // namespace stoker::torch
