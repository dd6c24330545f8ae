// Operators that make new complex tensors, or compute on them.

#include "import/torch/complex.h"

#include <array>
#include <ranges>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace stoker::torch {
namespace {

Complex self(Call& in) { return read_complex(in.tracer(), in.value("self")); }

// The same call, on one part of the arguments that give elements. The table calls those "self", "tensors" and
// "src", whatever PyTorch does.
Value on_part(Call& in, Part part) {
  const auto take = [&](const Value& value) { return part_of(in.tracer(), value, part); };
  Arguments arguments;
  for (const auto& [name, value] : in.arguments()) {
    if (name == "tensors") {
      arguments.positional.emplace_back(
          List(in.items(name) | std::views::transform(take) | std::ranges::to<Values>()));
    } else {
      const bool has_elements = name == "self" || (name == "src" && !value->is<None>());
      arguments.positional.push_back(has_elements ? take(*value) : *value);
    }
  }
  return call_operator(in.tracer(), in.name(), arguments);
}

Value property(Call& in) { return on_part(in, Part::real); }

Values arguments_of(Call& in) {
  return in.arguments() | std::views::transform([](const auto& argument) { return *argument.second; }) |
         std::ranges::to<Values>();
}

ComplexTensor laid_out_like(const Complex& result, const Values& operands) {
  const Edge pairs = result.pairs();
  Axes order = order_like(operands, pairs->rank() - 1);
  order.push_back(pairs->rank() - 1);
  return {laid_out(pairs, order)};
}

Value elementwise(Call& in, const Complex& result) { return laid_out_like(result, arguments_of(in)); }
Value elementwise(Call& in, Edge result) {
  return laid_out(result, order_like(arguments_of(in), result->rank()));
}

Value on_each_part(Call& in) {
  const Value real = on_part(in, Part::real);
  return laid_out_like({in.tracer().edge_of(real), in.tracer().edge_of(on_part(in, Part::imaginary))},
                       {real});
}

// ---- To and from real tensors

Value angle(Call& in) { return elementwise(in, ops::atan2(self(in).imaginary, self(in).real)); }
Value magnitude(Call& in) { return elementwise(in, ops::hypotenuse(self(in).real, self(in).imaginary)); }
Edge negated_view(Call& in) { return -in.self(); }
Value has_two_parts(Call& in) { return is_complex(in.value("self")); }
Value scalar_type(Call& in) { return to_complex_type(self(in).real->type); }
Value from_parts(Call& in) { return elementwise(in, {in.edge("real"), in.edge("imag")}); }
Value from_polar(Call& in) { return elementwise(in, ops::from_polar(in.edge("abs"), in.edge("angle"))); }

Value filled(Call& in) {
  const std::optional<DataType> given = requested_part_type(in);
  support_only(given || !in.has("dtype"), "a real tensor that is like a complex one");
  const DataType type = given ? *given : in.has("self") ? self(in).real->type : DataType::fp32;
  const Value fill = in.has("fill_value") ? in.value("fill_value") : in.name().contains("ones") ? 1 : 0;
  const Dims shape = in.has("size") ? in.extents("size") : in.has("self") ? self(in).real->shape : Dims();
  const auto part = [&](Part which) {
    return broadcast(in.as_type(part_of(in.tracer(), fill, which), type), shape);
  };
  return complex_tensor({part(Part::real), part(Part::imaginary)});
}

// ---- Arithmetic

/// In their common type.
std::array<Complex, 2> operands(Call& in, const Value& a, const Value& b) {
  const auto part = [&](const Value& value, Part which) { return part_of(in.tracer(), value, which); };
  const DataType type = float_type(result_type(Values{part(a, Part::real), part(b, Part::real)}));
  const auto typed = [&](const Value& value) {
    return Complex{in.as_type(part(value, Part::real), type), in.as_type(part(value, Part::imaginary), type)};
  };
  return {typed(a), typed(b)};
}

template <Complex (*Function)(const Complex&, const Complex&)>
Value binary(Call& in) {
  auto [a, b] = operands(in, in.value("self"), in.value("other"));
  if (in.has("alpha"))
    b = multiply(b, operands(in, in.value("other"), in.value("alpha"))[1], std::multiplies());
  return elementwise(in, Function(a, b));
}

Complex sum(const Complex& a, const Complex& b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
Complex difference(const Complex& a, const Complex& b) {
  return {a.real - b.real, a.imaginary - b.imaginary};
}
Complex product(const Complex& a, const Complex& b) { return multiply(a, b, std::multiplies()); }

Value negated(Call& in) { return elementwise(in, self(in).each(std::negate())); }
Value reciprocal(Call& in) { return elementwise(in, ops::divide({number_like(self(in).real, 1)}, self(in))); }
Value exponential(Call& in) {
  return elementwise(in, ops::from_polar(ops::exp(self(in).real), self(in).imaginary));
}

Value matrix_product(Call& in) {
  const auto [a, b] = operands(in, in.value("self"), in.value("other"));
  return complex_tensor(multiply(a, b, ops::matrix_product));
}

Value einsum(Call& in) {
  const Values& tensors = in.items("tensors");
  support_only(tensors.size() == 2, "an einsum of other than two complex tensors");
  const auto [a, b] = operands(in, tensors[0], tensors[1]);
  return complex_tensor(
      multiply(a, b, [&](Edge x, Edge y) { return ops::einsum(in.text("equation"), {x, y}); }));
}

constexpr std::string_view one = "self:ComplexTensor";
constexpr std::string_view two = "self:complex other | self other:complex";
constexpr std::string_view scaled = "self:complex other alpha | self other:complex alpha";
constexpr std::string_view any = "self:ComplexTensor a b c d";

constexpr auto table = std::to_array<Operator>({
    {"_neg_view", "self", negated_view},
    {"abs", one, magnitude},
    {"add", scaled, binary<sum>},
    {"angle", one, angle},
    {"cat stack", "tensors:complex dim", on_each_part},
    {"complex", "real imag", from_parts},
    {"constant_pad_nd", "self:ComplexTensor pad src", on_each_part},
    {"copy select_scatter slice_scatter", "self:ComplexTensor src a b c d", on_each_part},
    {"div", two, binary<ops::divide>},
    {"prim::dtype", one, scalar_type},
    {"einsum", "equation tensors:complex * path", einsum, "Of two tensors."},
    {"exp", one, exponential},
    {"fft_fftshift fft_ifftshift flip index index_select mean repeat repeat_interleave roll sum", any,
     on_each_part},
    {"full", "size fill_value * dtype:complex_type | size fill_value:complex * dtype", filled},
    {"full_like fill", "self:ComplexTensor fill_value * dtype | self fill_value * dtype:complex_type",
     filled},
    {"index_put", "self:ComplexTensor indices src accumulate", on_each_part},
    {"is_complex", "self", has_two_parts},
    {"masked_fill", "self:ComplexTensor mask src", on_each_part},
    {"matmul mm bmm", two, matrix_product},
    {"mul", two, binary<product>},
    {"neg", one, negated},
    {"new_ones new_zeros ones_like zeros_like zero",
     "self:ComplexTensor size * dtype | self size * dtype:complex_type", filled},
    {"ones zeros", "size * dtype:complex_type", filled},
    {"pad", "self:ComplexTensor pad mode src", on_each_part},
    {"polar", "abs angle", from_polar},
    {"reciprocal", one, reciprocal},
    {"rsub", "other:complex self | other self:complex", binary<difference>},
    {"scalar_tensor tensor", "fill_value:number * dtype:complex_type | fill_value:complex * dtype", filled},
    {"size sym_size dim numel len", any, property},
    {"sub", scaled, binary<difference>},
    {"where", "condition self:complex src | condition self src:complex", on_each_part},
});

}  // namespace

Table complex_operators() { return table; }

}  // namespace stoker::torch
