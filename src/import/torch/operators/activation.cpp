#include "ops/activation.h"

#include <array>

#include "import/torch/operators.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

template <Edge (*Function)(Edge)>
Edge unary(Call& in) {
  return Function(in.self());
}

Edge silu(Edge x) { return ops::swish(x); }
Edge relu6(Edge x) { return ops::clamp(x, 0, 6); }
Edge hard_sigmoid(Edge x) { return ops::hard_sigmoid(x, 1.0 / 6, 0.5); }
Edge log_sigmoid(Edge x) { return -ops::softplus(-x); }
Edge selu(Edge x) { return ops::elu(x, 1.6732632423543772) * 1.0507009873554805; }

Edge hard_tanh(Call& in) { return ops::clamp(in.self(), in.real("min_val", -1), in.real("max_val", 1)); }
Edge celu(Call& in) { return ops::celu(in.self(), in.real("alpha", 1)); }
Edge soft_shrink(Call& in) {
  return ops::soft_shrink(in.self(), in.real("lambd", 0.5), in.real("lambd", 0.5));
}
Edge hard_shrink(Call& in) { return ops::soft_shrink(in.self(), in.real("lambd", 0.5), 0); }

Edge leaky_relu(Call& in) {
  return ops::leaky_relu(in.self(), number_like(in.self(), in.real("negative_slope", 0.01)));
}

Edge prelu(Call& in) {
  const Edge x = in.self();
  const Edge slope = in.edge("weight");
  return ops::leaky_relu(x, x->rank() < 2 ? reshape(slope, {}) : ops::along(slope, 1, x->rank()));
}

Edge elu(Call& in) {
  const Edge x = in.self();
  const double input_scale = in.real("input_scale", 1);
  const Edge y = ops::elu(x * input_scale, in.real("alpha", 1));
  return (input_scale == 1 ? y : select(ops::less(x, 0), y, x)) * in.real("scale", 1);
}

Edge gelu(Call& in) {
  const std::string_view form = in.text("approximate", "none");
  expect(form == "none" || form == "tanh", "the approximation is \"{}\"", form);
  return ir::map(form == "tanh" ? Opcode::gelu_tanh : Opcode::gelu, {in.self()});
}

Edge softplus(Call& in) {
  const double beta = in.real("beta", 1);
  const Edge scaled = in.self() * beta;
  return select(ops::greater(scaled, in.real("threshold", 20)), in.self(), ops::softplus(scaled) / beta);
}

Edge threshold(Call& in) {
  const Edge x = in.self();
  return select(ops::less_equal(x, in.as("threshold", x->type)), in.as("value", x->type), x);
}

Edge gated_linear_unit(Call& in) {
  const int axis = in.axis("dim", -1);
  const Dim half = ops::size(in.self(), axis) / 2;
  const Edges halves = ops::split(in.self(), axis, {half, half});
  return halves[0] * ops::sigmoid(halves[1]);
}

Value dropout(Call& in) {
  if (in.flag("train") && in.real("p") != 0)
    fail(ErrorCode::unsupported, "the model was saved in training mode. Call eval() on it first");
  return in.tensor();
}

// The second result is for the backward pass.
Value native_dropout(Call& in) { return Tuple{{in.tracer().edge_of(dropout(in)), None{}}}; }

constexpr auto table = std::to_array<Operator>({
    {"celu", "self alpha", celu},
    {"dropout alpha_dropout feature_dropout feature_alpha_dropout", "self p train", dropout,
     "Not in training mode."},
    {"elu", "self alpha scale input_scale", elu},
    {"gelu", "self * approximate", gelu},
    {"glu", "self dim", gated_linear_unit},
    {"hardshrink", "self lambd", hard_shrink},
    {"hardsigmoid", "self", unary<hard_sigmoid>},
    {"hardswish", "self", unary<ops::hard_swish>},
    {"hardtanh", "self min_val max_val", hard_tanh},
    {"leaky_relu", "self negative_slope", leaky_relu},
    {"log_sigmoid", "self", unary<log_sigmoid>},
    {"mish", "self", unary<ops::mish>},
    {"native_dropout", "self p train", native_dropout, "Not in training mode."},
    {"prelu", "self weight", prelu},
    {"relu", "self", unary<ops::relu>},
    {"relu6", "self", unary<relu6>},
    {"selu", "self", unary<selu>},
    {"silu", "self", unary<silu>},
    {"softplus", "self beta threshold", softplus},
    {"softshrink", "self lambd", soft_shrink},
    {"threshold", "self threshold value", threshold},
});

}  // namespace

Table activation_operators() { return table; }

}  // namespace stoker::torch
