#include "ops/quantization.h"

#include <array>

#include "import/onnx/operators.h"
#include "import/onnx/operators/sweeps.h"
#include "ops/convolution.h"
#include "ops/linear.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

// A scale or zero point, made to broadcast against `x`: one for all, for each slice along the axis, or for
// each block.
Edge spread(Edge parameter, Edge x, std::int64_t axis, std::int64_t block = 0) {
  if (!parameter) return parameter;
  if (parameter->elements() == 1) return reshape(parameter, {});
  const int index = ops::axis_of(x, axis);
  if (block > 0)
    return ops::slice_range(ops::repeat_each(parameter, index, block), index, 0, ops::size(x, index));
  return parameter->rank() == 1 ? ops::along(parameter, index, x->rank()) : parameter;
}

Edge parameter(Call& in, Edge given) {
  return spread(given, in.input(0), in.integer("axis", 1), in.integer("block_size", 0));
}

Edge quantize(Call& in) {
  const Edge zero = parameter(in, in.optional_input(2));
  const Edge divisor = ops::decode(parameter(in, in.input(1)));
  const DataType precision = in.type("precision", is_float(divisor->type) ? divisor->type : DataType::fp64);
  return ops::quantize(in.input(0), cast(divisor, precision), zero,
                       zero ? zero->type : in.type("output_dtype", DataType::uint8),
                       {.saturate = in.flag("saturate", true)});
}

Edge dequantize(Call& in) {
  return ops::dequantize(in.input(0), parameter(in, in.input(1)), parameter(in, in.optional_input(2)),
                         in.type("output_dtype", ops::decode(in.input(1))->type));
}

Edges quantize_dynamically(Call& in) { return ops::quantize_dynamically(in.input(0)); }

// Input `index` less its zero point, which may be one for each slice along the axis. 8-bit floats have none.
Edge operand(Call& in, int index, int zero_index, int axis) {
  const Edge x = in.input(index);
  return ops::integer_range(x->type) ? ops::centered(x, spread(in.optional_input(zero_index), x, axis))
                                     : ops::decode(x);
}

Edge convolve(Call& in, Edge x, Edge weights, Edge bias) {
  return ops::convolve(x, weights, bias, sweeps_over(in, x, ops::kernel_of(weights)), in.integer("group", 1));
}

Edge integer_product(Call& in) { return ops::matrix_product(operand(in, 0, 2, -2), operand(in, 1, 3, -1)); }
Edge integer_convolve(Call& in) { return convolve(in, operand(in, 0, 2, 1), operand(in, 1, 3, 0), {}); }

// The scales of the two factors, inputs 1 and 4, lie along these axes of the sums.
Edge requantize(Call& in, Edge sums, int first_axis, int second_axis) {
  const auto scale_along = [&](int index, int axis) {
    return cast(spread(in.input(index), sums, axis), DataType::fp32);
  };
  const Edge factor = scale_along(1, first_axis) * scale_along(4, second_axis) / scale_along(6, first_axis);
  return ops::quantize(cast(sums, DataType::fp32) * factor, number_like(factor, 1),
                       spread(in.input(7), sums, first_axis), in.input(7)->type);
}

Edge quantized_product(Call& in) {
  return requantize(in, ops::matrix_product(operand(in, 0, 2, -2), operand(in, 3, 5, -1)), -2, -1);
}

Edge quantized_convolve(Call& in) {
  return requantize(in, convolve(in, operand(in, 0, 2, 1), operand(in, 3, 5, 0), in.optional_input(8)), 1, 1);
}

constexpr auto table = std::to_array<Operator>({
    {"ConvInteger", 10, integer_convolve},
    {"DequantizeLinear", 10, dequantize},
    {"DynamicQuantizeLinear", 11, quantize_dynamically},
    {"MatMulInteger", 10, integer_product},
    {"QLinearConv", 10, quantized_convolve},
    {"QLinearMatMul", 10, quantized_product},
    {"QuantizeLinear", 10, quantize},
});

}  // namespace

Table quantization_operators() { return table; }

}  // namespace stoker::onnx
