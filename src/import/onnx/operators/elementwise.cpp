#include <algorithm>
#include <array>
#include <limits>

#include "import/onnx/operators.h"
#include "ops/activation.h"
#include "ops/movement.h"
#include "ops/narrow.h"

namespace stoker::onnx {
namespace {

template <Opcode Code>
Edge unary(Call& in) {
  return ir::map(Code, {in.input(0)});
}

template <Edge (*Function)(Edge)>
Edge unary(Call& in) {
  return Function(in.input(0));
}

// Before opset 7 an attribute lined the second operand up with an axis of the first.
Edge second_operand(Call& in) {
  const Edge b = in.input(1);
  if (in.opset() >= 7 || !in.has("axis")) return b;
  const int rank = in.input(0)->rank();
  return reshape(b, ops::join(b->shape, Dims(std::max(rank - in.axis(rank) - b->rank(), 0), 1)));
}

template <Opcode Code>
Edge binary(Call& in) {
  return ir::map(Code, {in.input(0), second_operand(in)});
}

template <Edge (*Function)(Edge, Edge)>
Edge binary(Call& in) {
  return Function(in.input(0), second_operand(in));
}

template <Opcode Code>
Edge variadic(Call& in) {
  const Edges inputs = in.inputs();
  return *std::ranges::fold_left_first(inputs, [](Edge a, Edge b) { return ir::map(Code, {a, b}); });
}

// PyTorch writes a strided layer's size as (size - 1) / stride + 1. Div truncates, so this is the layer's own
// formula only where the dividend is not negative, and a size without a range may be 0.
Edge divide(Call& in) {
  const Edge a = in.input(0);
  const Edge b = second_operand(in);
  if (a->is<ir::DimValue>() && a->type == DataType::int64 && a->elements() == 1 && b->elements() == 1 &&
      b->rank() <= a->rank()) {
    const Dim dividend = known_dims(a)->front();
    const Dim divisor = known_dims(b).value_or(Dims{0}).front();
    const bool is_open_size = dividend.bounds().max == shape::infinity && dividend.hint() >= 0;
    if (is_open_size && divisor.bounds().min > 0 && in.assume(less_equal(0, dividend))) {
      return dim_values(in.graph(), {a->type, a->shape}, {dividend / divisor});
    }
  }
  return a / b;
}

Edge mean(Call& in) { return variadic<Opcode::add>(in) / static_cast<double>(in.values().size()); }

Edge reciprocal(Call& in) { return 1.0 / in.input(0); }

Edge erf(Call& in) {
  const Edge x = in.input(0);
  return cast(ir::map(Opcode::erf, {is_float(x->type) ? x : cast(x, DataType::fp32)}), x->type);
}

Edge mod(Call& in) { return in.flag("fmod") ? binary<Opcode::rem>(in) : binary<ops::floor_mod>(in); }

Edge bit_shift(Call& in) {
  const auto opcode =
      in.choice<Opcode>("direction", {{"LEFT", Opcode::shift_left}, {"RIGHT", Opcode::shift_right}});
  return ir::map(opcode, {in.input(0), in.input(1)});
}

Edge where(Call& in) { return select(in.input(0), in.input(1), in.input(2)); }

Edge is_nan(Call& in) { return ops::is_nan(ops::decode(in.input(0))); }

Edge is_inf(Call& in) {
  const Edge x = ops::decode(in.input(0));
  const bool positive = in.flag("detect_positive", true);
  const bool negative = in.flag("detect_negative", true);
  if (positive == negative)
    return positive ? ops::is_infinite(x) : ops::zeros(in.graph(), DataType::boolean, x->shape);
  return ops::equal(positive ? x : -x, std::numeric_limits<double>::infinity());
}

Edge clip(Call& in) {
  Edge x = in.input(0);
  if (const Edge low = in.has("min") ? number_like(x, in.real("min")) : in.optional_scalar(1))
    x = ops::maximum(x, low);
  if (const Edge high = in.has("max") ? number_like(x, in.real("max")) : in.optional_scalar(2))
    x = ops::minimum(x, high);
  return x;
}

Edge convert(Call& in, DataType type) {
  using enum ops::Encoding::Rounding;
  return ops::convert(in.input(0), type,
                      {.saturate = in.flag("saturate", true),
                       .exponent_rounding = in.choice<ops::Encoding::Rounding>(
                           "round_mode", {{"up", up}, {"down", down}, {"nearest", nearest}})});
}

Edge cast_to(Call& in) { return convert(in, in.type("to")); }
Edge cast_like(Call& in) { return convert(in, in.input(1)->type); }

Edge bit_cast(Call& in) {
  const DataType type = in.type("to");
  expect(ops::bits_of(type) == ops::bits_of(in.input(0)->type), "the types differ in width");
  return bitcast(in.input(0), type);
}

Edge leaky_relu(Call& in) {
  return ops::leaky_relu(in.input(0), number_like(in.input(0), in.real("alpha", 0.01F)));
}

Edge prelu(Call& in) {
  const Edge x = in.input(0);
  const bool is_per_channel = in.opset() < 7 && x->rank() > 1 && in.input(1)->rank() == 1;
  return ops::leaky_relu(x, is_per_channel ? ops::along(in.input(1), 1, x->rank()) : in.input(1));
}

Edge thresholded_relu(Call& in) { return ops::thresholded_relu(in.input(0), in.real("alpha", 1)); }
Edge elu(Call& in) { return ops::elu(in.input(0), in.real("alpha", 1)); }
Edge celu(Call& in) { return ops::celu(in.input(0), in.real("alpha", 1)); }
Edge selu(Call& in) {
  return ops::elu(in.input(0), in.real("alpha", 1.67326319F)) * in.real("gamma", 1.05070102F);
}
Edge hard_sigmoid(Call& in) {
  return ops::hard_sigmoid(in.input(0), in.real("alpha", 0.2F), in.real("beta", 0.5));
}
Edge swish(Call& in) { return ops::swish(in.input(0), in.real("alpha", 1)); }

Edge gelu(Call& in) {
  return ir::map(in.choice<Opcode>("approximate", {{"none", Opcode::gelu}, {"tanh", Opcode::gelu_tanh}}),
                 {in.input(0)});
}

Edge shrink(Call& in) {
  const DataType type = in.input(0)->type;
  const Edge x = cast(in.input(0), is_float(type) ? type : DataType::fp64);
  return cast(ops::soft_shrink(x, in.real("lambd", 0.5), in.real("bias", 0)), type);
}

constexpr auto table = std::to_array<Operator>({
    {"Abs", 1, unary<Opcode::abs>},
    {"Acos", 7, unary<Opcode::acos>},
    {"Acosh", 9, unary<Opcode::acosh>},
    {"Add", 1, binary<Opcode::add>},
    {"And", 1, binary<Opcode::bit_and>},
    {"Asin", 7, unary<Opcode::asin>},
    {"Asinh", 9, unary<Opcode::asinh>},
    {"Atan", 7, unary<Opcode::atan>},
    {"Atanh", 9, unary<Opcode::atanh>},
    {"BitCast", 26, bit_cast},
    {"BitShift", 11, bit_shift},
    {"BitwiseAnd", 18, binary<Opcode::bit_and>},
    {"BitwiseNot", 18, unary<Opcode::bit_not>},
    {"BitwiseOr", 18, binary<Opcode::bit_or>},
    {"BitwiseXor", 18, binary<Opcode::bit_xor>},
    {"Cast", 6, cast_to, "No strings."},
    {"CastLike", 15, cast_like, "No strings."},
    {"Ceil", 1, unary<Opcode::ceil>},
    {"Celu", 12, celu},
    {"Clip", 1, clip},
    {"Cos", 7, unary<Opcode::cos>},
    {"Cosh", 9, unary<Opcode::cosh>},
    {"Div", 1, divide,
     "An integer divided by 0 gives 0. A dividend made of sizes without a range is assumed not to be "
     "negative."},
    {"Elu", 1, elu},
    {"Equal", 1, binary<Opcode::equal>, "No strings."},
    {"Erf", 9, erf},
    {"Exp", 1, unary<Opcode::exp>},
    {"Floor", 1, unary<Opcode::floor>},
    {"Gelu", 20, gelu},
    {"Greater", 1, binary<ops::greater>},
    {"GreaterOrEqual", 12, binary<ops::greater_equal>},
    {"HardSigmoid", 1, hard_sigmoid},
    {"HardSwish", 14, unary<ops::hard_swish>},
    {"IsInf", 10, is_inf},
    {"IsNaN", 9, is_nan},
    {"LeakyRelu", 1, leaky_relu},
    {"Less", 1, binary<Opcode::less>},
    {"LessOrEqual", 12, binary<Opcode::less_equal>},
    {"Log", 1, unary<Opcode::log>},
    {"Max", 1, variadic<Opcode::max>},
    {"Mean", 1, mean},
    {"Min", 1, variadic<Opcode::min>},
    {"Mish", 18, unary<ops::mish>},
    {"Mod", 10, mod},
    {"Mul", 1, binary<Opcode::mul>},
    {"Neg", 1, unary<Opcode::neg>},
    {"Not", 1, unary<Opcode::bit_not>},
    {"Or", 1, binary<Opcode::bit_or>},
    {"PRelu", 1, prelu},
    {"Pow", 1, binary<ops::power>},
    {"Reciprocal", 1, reciprocal},
    {"Relu", 1, unary<ops::relu>},
    {"Round", 11, unary<Opcode::round>},
    {"Selu", 6, selu},
    {"Shrink", 9, shrink},
    {"Sigmoid", 1, unary<Opcode::sigmoid>},
    {"Sign", 9, unary<ops::sign>},
    {"Sin", 7, unary<Opcode::sin>},
    {"Sinh", 9, unary<Opcode::sinh>},
    {"Softplus", 1, unary<ops::softplus>},
    {"Softsign", 1, unary<ops::softsign>},
    {"Sqrt", 1, unary<Opcode::sqrt>},
    {"Sub", 1, binary<Opcode::sub>},
    {"Sum", 1, variadic<Opcode::add>},
    {"Swish", 24, swish},
    {"Tan", 7, unary<Opcode::tan>},
    {"Tanh", 1, unary<Opcode::tanh>},
    {"ThresholdedRelu", 1, thresholded_relu},
    {"Where", 9, where},
    {"Xor", 1, binary<Opcode::bit_xor>},
});

}  // namespace

Table elementwise_operators() { return table; }

}  // namespace stoker::onnx
