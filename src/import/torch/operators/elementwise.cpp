#include "ops/elementwise.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "import/torch/operators.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

using enum DataType;
using ops::operator~;
using ops::operator&;
using ops::operator|;

template <Opcode Code>
Edge mapped(Edge x) {
  return ir::map(Code, {x});
}

template <Opcode Code>
Edge paired(Edge a, Edge b) {
  return ir::map(Code, {a, b});
}

// ---- One operand

template <Edge (*Function)(Edge)>
Edge unary(Call& in) {
  return Function(in.self());
}

template <Edge (*Function)(Edge)>
Edge real(Call& in) {
  return Function(in.as("self", float_type(in.tensor().type())));
}

template <Edge (*Function)(Edge)>
Edge rounding(Call& in) {
  return is_float(in.tensor().type()) ? Function(in.self()) : in.self();
}

Edge reciprocal(Edge x) { return 1 / x; }
Edge reciprocal_root(Edge x) { return 1 / ops::sqrt(x); }
Edge square(Edge x) { return x * x; }
Edge fraction(Edge x) { return x - ops::truncate(x); }
Edge exp2(Edge x) { return ops::power(number_like(x, 2), x); }
Edge log10(Edge x) { return ops::log(x) / std::numbers::ln10; }
Edge erfc(Edge x) { return cast(1 - mapped<Opcode::erf>(cast(x, fp64)), x->type); }
Edge normal_distribution(Edge x) { return erfc(x / -std::numbers::sqrt2) / 2; }
Edge radians(Edge x) { return x * (std::numbers::pi / 180); }
Edge degrees(Edge x) { return x * (180 / std::numbers::pi); }
Edge sinc(Edge x) {
  return ops::keep_if(~ops::equal(x, 0), ops::sin(x * std::numbers::pi) / (x * std::numbers::pi), 1);
}
Edge is_finite(Edge x) { return ~(ops::is_nan(x) | ops::is_infinite(x)); }
template <int Sign>
Edge is_infinity(Edge x) {
  return ops::equal(x, Sign * std::numeric_limits<double>::infinity());
}

Edge logical_not(Edge x) { return ~cast(x, boolean); }
Edge sign(Edge x) { return x->type == boolean ? x : ops::keep_if(~ops::is_nan(x), ops::sign(x)); }

// Powers of two must give whole numbers, which models round down to choose a level of a pyramid.
Edge log2(Edge x) {
  const Edge estimate = ops::log(x) / std::numbers::ln2;
  return select(ops::equal(exp2(ops::round(estimate)), x), ops::round(estimate), estimate);
}

Edge round(Call& in) {
  const double scale = std::pow(10.0, in.real("decimals", 0));
  return is_float(in.tensor().type())
             ? cast(ops::round(ops::widen(in.self()) * scale) / scale, in.tensor().type())
             : in.self();
}

Edge logit(Call& in) {
  Edge x = in.as("self", float_type(in.tensor().type()));
  if (in.has("eps")) {
    const double margin = in.real("eps");
    x = ops::keep_if(~ops::less(x, margin), ops::minimum(x, 1 - margin), margin);
  }
  return ops::log(x / (1 - x));
}

double largest_finite(DataType type) {
  if (is_half(type)) return type == fp16 ? 65504 : 0x1.FEp127;
  return type == fp32 ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
}

Edge nan_to_number(Call& in) {
  const Edge x = in.self();
  if (!is_float(x->type)) return x;
  const double largest = largest_finite(x->type);
  const Edge bound = select(ops::less(x, 0), number_like(x, in.real("neginf", -largest)),
                            number_like(x, in.real("posinf", largest)));
  return ops::keep_if(~ops::is_nan(x), select(ops::is_infinite(x), bound, x), in.real("nan", 0));
}

// ---- Two operands

// A number need not fit the type of the tensor that it meets, and the IR has no arithmetic on bools.
DataType working_type(Call& in, DataType type) {
  if (type != fp16) return type == boolean ? uint8 : type;
  const double number = in.edge("other")->rank() == 0 ? uniform_value(in.edge("other")).value_or(0) : 0;
  const double magnitude = std::isfinite(number) ? std::abs(number) : 0;
  const bool is_beyond_fp16 = magnitude != 0 && (magnitude < 0x1p-14 || magnitude > largest_finite(fp16));
  return is_beyond_fp16 ? fp32 : fp16;
}

template <Edge (*Function)(Edge, Edge), bool IsReal = false>
Edge binary(Call& in) {
  const DataType common = in.result_type({"self", "other"});
  const DataType type = IsReal ? float_type(common) : common;
  const DataType working = working_type(in, type);
  const Edge other = in.as("other", working);
  return cast(Function(in.as("self", working), in.has("alpha") ? other * in.as("alpha", working) : other),
              type);
}

template <Edge (*Function)(Edge, Edge)>
Edge in_common_type(Call& in) {
  const DataType type = in.result_type({"self", "other"});
  return Function(in.as("self", type), in.as("other", type));
}

template <Opcode Code>
Edge logical(Call& in) {
  return paired<Code>(in.as("self", boolean), in.as("other", boolean));
}

Edge not_equal(Edge a, Edge b) { return ~ops::equal(a, b); }
Edge truncated_quotient(Edge a, Edge b) { return is_float(a->type) ? ops::truncate(a / b) : a / b; }
Edge copy_sign(Edge a, Edge b) { return select(ops::has_sign_bit(b), -ops::abs(a), ops::abs(a)); }
Edge heaviside(Edge x, Edge at_zero) {
  return select(ops::equal(x, 0), at_zero, cast(ops::greater(x, 0), x->type));
}
Edge times_power_of_two(Edge x, Edge exponent) {
  return cast(cast(x, fp64) * exp2(cast(exponent, fp64)), x->type);
}
Edge times_log(Edge a, Edge b) { return ops::keep_if(~ops::equal(a, 0) | ops::is_nan(b), a * ops::log(b)); }

template <Opcode Code>
Edge unless_nan(Edge a, Edge b) {
  return select(ops::is_nan(a), b, select(ops::is_nan(b), a, paired<Code>(a, b)));
}

Edge log_add_exp(Edge a, Edge b) {
  const Edge gap = ops::keep_if(~ops::equal(a, b), ops::abs(a - b));
  return ops::maximum(a, b) + mapped<Opcode::log1p>(ops::exp(-gap));
}

Edge divide(Call& in) {
  const std::string_view mode = in.text("rounding_mode");
  if (mode.empty()) return binary<paired<Opcode::div>, true>(in);
  expect(mode == "floor" || mode == "trunc", "the rounding mode is \"{}\"", mode);
  return mode == "floor" ? binary<ops::floor_divide>(in) : binary<truncated_quotient>(in);
}

Edge power(Call& in) {
  const auto* exponent = in.value("other").as<double>();
  if (exponent != nullptr && *exponent == 0.5) return real<ops::sqrt>(in);
  if (exponent != nullptr && *exponent == -0.5) return real<reciprocal_root>(in);
  return binary<paired<Opcode::pow>>(in);
}

Edge is_close(Call& in) {
  const DataType type = float_type(in.result_type({"self", "other"}));
  const Edge a = in.as("self", type), b = in.as("other", type);
  const Edge allowed = ops::abs(b) * in.real("rtol", 1e-5) + in.real("atol", 1e-8);
  const Edge close = ops::equal(a, b) | (is_finite(a - b) & ops::less_equal(ops::abs(a - b), allowed));
  return in.flag("equal_nan") ? close | (ops::is_nan(a) & ops::is_nan(b)) : close;
}

Value are_close(Call& in) {
  return in.tracer().number(reduce(Reduction::min, ops::flatten(is_close(in)), {0}));
}

// ---- Three operands

Edge where(Call& in) {
  const DataType type = in.result_type({"self", "other"});
  return select(in.as("condition", boolean), in.as("self", type), in.as("other", type));
}

Edge masked_fill(Call& in) {
  return select(in.as("mask", boolean), in.as("value", in.tensor().type()), in.self());
}

Edge clamp(Call& in) {
  const DataType type = in.result_type({"self", "min", "max"});
  const Edge raised =
      in.has("min") ? ops::maximum(in.as("self", type), in.as("min", type)) : in.as("self", type);
  return in.has("max") ? ops::minimum(raised, in.as("max", type)) : raised;
}

Edge interpolate(Call& in) {
  const DataType type = in.result_type({"self", "end", "weight"});
  const Edge start = in.as("self", type), end = in.as("end", type), weight = in.as("weight", type);
  return select(ops::less(weight, 0.5), start + weight * (end - start), end - (end - start) * (1 - weight));
}

template <Opcode Code>
Edge add_paired(Call& in) {
  const DataType type = in.result_type({"self", "tensor1", "tensor2"});
  const Edge first = in.has("value") ? in.as("value", type) * in.as("tensor1", type) : in.as("tensor1", type);
  return in.as("self", type) + paired<Code>(first, in.as("tensor2", type));
}

// What quantization-aware training leaves in a model.
Edge fake_quantize(Call& in) {
  const Edge x = ops::widen(in.self());
  const auto parameter = [&](Call::Name name) {
    const Edge given = in.as(name, x->type);
    return in.has("axis") ? ops::along(given, in.axis("axis"), x->rank()) : reshape(given, {});
  };
  const Edge scale = parameter("scale"), zero = parameter("zero_point");
  const Edge steps =
      ops::clamp(ops::round(x * (1 / scale)) + zero, in.real("quant_min"), in.real("quant_max"));
  return cast((steps - zero) * scale, in.tensor().type());
}

constexpr std::string_view two = "self other";

constexpr auto table = std::to_array<Operator>({
    {"abs absolute", "self", unary<ops::abs>},
    {"acos arccos", "self", real<mapped<Opcode::acos>>},
    {"acosh arccosh", "self", real<mapped<Opcode::acosh>>},
    {"add", "self other alpha", binary<paired<Opcode::add>>},
    {"addcdiv", "self tensor1 tensor2 value", add_paired<Opcode::div>},
    {"addcmul", "self tensor1 tensor2 value", add_paired<Opcode::mul>},
    {"allclose", "self other rtol atol equal_nan", are_close},
    {"asin arcsin", "self", real<mapped<Opcode::asin>>},
    {"asinh arcsinh", "self", real<mapped<Opcode::asinh>>},
    {"atan arctan", "self", real<mapped<Opcode::atan>>},
    {"atan2 arctan2", two, binary<ops::atan2, true>},
    {"atanh arctanh", "self", real<mapped<Opcode::atanh>>},
    {"bitwise_and __and__", two, in_common_type<paired<Opcode::bit_and>>},
    {"bitwise_left_shift __lshift__", two, in_common_type<paired<Opcode::shift_left>>},
    {"bitwise_not", "self", unary<mapped<Opcode::bit_not>>},
    {"bitwise_or __or__", two, in_common_type<paired<Opcode::bit_or>>},
    {"bitwise_right_shift __rshift__", two, in_common_type<paired<Opcode::shift_right>>},
    {"bitwise_xor __xor__", two, in_common_type<paired<Opcode::bit_xor>>},
    {"ceil", "self", rounding<ops::ceil>},
    {"clamp clip clamp_min", "self min max", clamp},
    {"clamp_max", "self max", clamp},
    {"copysign", two, binary<copy_sign, true>},
    {"cos", "self", real<ops::cos>},
    {"cosh", "self", real<mapped<Opcode::cosh>>},
    {"deg2rad", "self", real<radians>},
    {"div divide true_divide", "self other * rounding_mode", divide},
    {"eq", two, in_common_type<ops::equal>},
    {"erf special_erf", "self", real<mapped<Opcode::erf>>},
    {"erfc special_erfc", "self", real<erfc>},
    {"exp", "self", real<ops::exp>},
    {"exp2 special_exp2", "self", real<exp2>},
    {"expm1 special_expm1", "self", real<mapped<Opcode::expm1>>},
    {"fake_quantize_per_channel_affine", "self scale zero_point axis quant_min quant_max", fake_quantize},
    {"fake_quantize_per_tensor_affine", "self scale zero_point quant_min quant_max", fake_quantize},
    {"floor", "self", rounding<ops::floor>},
    {"floor_divide", two, binary<ops::floor_divide>},
    {"fmax", two, binary<unless_nan<Opcode::max>>},
    {"fmin", two, binary<unless_nan<Opcode::min>>},
    {"fmod", two, binary<paired<Opcode::rem>>},
    {"frac", "self", unary<fraction>},
    {"ge greater_equal", two, in_common_type<ops::greater_equal>},
    {"gt greater", two, in_common_type<ops::greater>},
    {"heaviside", two, in_common_type<heaviside>},
    {"hypot", two, binary<ops::hypotenuse, true>},
    {"isclose", "self other rtol atol equal_nan", is_close},
    {"isfinite", "self", real<is_finite>},
    {"isinf", "self", real<ops::is_infinite>},
    {"isnan", "self", real<ops::is_nan>},
    {"isneginf", "self", real<is_infinity<-1>>},
    {"isposinf", "self", real<is_infinity<1>>},
    {"ldexp", two, binary<times_power_of_two, true>},
    {"le less_equal", two, in_common_type<ops::less_equal>},
    {"lerp", "self end weight", interpolate},
    {"log", "self", real<ops::log>},
    {"log10", "self", real<log10>},
    {"log1p special_log1p", "self", real<mapped<Opcode::log1p>>},
    {"log2", "self", real<log2>},
    {"logaddexp", two, binary<log_add_exp, true>},
    {"logical_and", two, logical<Opcode::bit_and>},
    {"logical_not", "self", unary<logical_not>},
    {"logical_or", two, logical<Opcode::bit_or>},
    {"logical_xor", two, logical<Opcode::bit_xor>},
    {"logit special_logit", "self eps", logit},
    {"lt less", two, in_common_type<ops::less>},
    {"masked_fill", "self mask value", masked_fill},
    {"maximum max", "self other:Tensor", binary<ops::maximum>},
    {"minimum min", "self other:Tensor", binary<ops::minimum>},
    {"mul multiply", two, binary<paired<Opcode::mul>>},
    {"nan_to_num", "self nan posinf neginf", nan_to_number},
    {"ne not_equal", two, in_common_type<not_equal>},
    {"neg negative", "self", unary<mapped<Opcode::neg>>},
    {"pow", two, power},
    {"rad2deg", "self", real<degrees>},
    {"reciprocal", "self", real<reciprocal>},
    {"remainder", two, binary<ops::floor_mod>},
    {"round", "self * decimals", round},
    {"rsqrt", "self", real<reciprocal_root>},
    {"rsub", "other self alpha", binary<paired<Opcode::sub>>},
    {"sigmoid special_expit", "self", real<ops::sigmoid>},
    {"sign sgn", "self", unary<sign>},
    {"signbit", "self", real<ops::has_sign_bit>},
    {"sin", "self", real<ops::sin>},
    {"sinc special_sinc", "self", real<sinc>},
    {"sinh", "self", real<mapped<Opcode::sinh>>},
    {"special_ndtr", "self", real<normal_distribution>},
    {"sqrt", "self", real<ops::sqrt>},
    {"square", "self", unary<square>},
    {"sub subtract", "self other alpha", binary<paired<Opcode::sub>>},
    {"tan", "self", real<mapped<Opcode::tan>>},
    {"tanh", "self", real<ops::tanh>},
    {"trunc fix", "self", rounding<ops::truncate>},
    {"where", "condition self:any other", where},
    {"xlogy special_xlogy", two, binary<times_log, true>},
});

}  // namespace

Table elementwise_operators() { return table; }

}  // namespace stoker::torch
