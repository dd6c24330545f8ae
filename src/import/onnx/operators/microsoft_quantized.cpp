// The operators that ONNX Runtime's quantizers write into a model.

#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/quantization.h"

namespace stoker::onnx {
namespace {

// ---- Operators on real values, between a dequantization and a quantization

// Null if the input is left out.
Edge real_input(Call& in, int index, int scale, int zero, DataType type = DataType::fp32) {
  if (!in.optional_input(index)) return {};
  return ops::dequantize(in.input(index), in.input(scale), in.optional_input(zero), type);
}

// An input that its scale and zero point follow.
Edge real_input(Call& in, int index) { return real_input(in, index, index + 1, index + 2); }

// The zero point follows the scale. Without one, the result has the type of input `like`.
Edge quantized(Call& in, Edge y, int scale, int like = 0) {
  const Edge zero = in.optional_input(scale + 1);
  return ops::quantize(y, in.input(scale), zero, (zero ? zero : in.input(like))->type);
}

// The standard operator whose name follows "QLinear".
Edge apply_to_reals(Call& in, const Edges& inputs) {
  const std::string_view name = in.node().op_type.substr(std::string_view("QLinear").size());
  return apply_as(in, {"", name, in.integer("opset", newest_opset)}, inputs).front();
}

Edge unary(Call& in) {
  const Edge x = real_input(in, 0);
  if (!in.flag("channels_last")) return quantized(in, apply_to_reals(in, {x}), 3);
  return quantized(in, move_axis(apply_to_reals(in, {move_axis(x, -1, 1)}), 1, -1), 3);
}

Edge binary(Call& in) { return quantized(in, apply_to_reals(in, {real_input(in, 0), real_input(in, 3)}), 6); }

Edge where(Call& in) {
  return quantized(in, select(in.input(0), real_input(in, 1), real_input(in, 4)), 7, 1);
}

Edge join(Call& in) {
  Edges parts;
  for (int index = 2; index < std::ssize(in.values()); index += 3)
    parts.push_back(
        ops::dequantize(in.input(index), in.input(index + 1), in.input(index + 2), DataType::fp32));
  return quantized(in, apply_to_reals(in, parts), 0, 2);
}

Edges as_standard(Call& in) {
  return apply_as(in, {"", in.node().op_type}, {in.input(0), in.input(1), in.optional_input(2)});
}

Edges embed_layer_norm(Call& in) {
  Edges inputs{in.input(0), in.optional_input(1)};
  for (int i = 0; i < 5; ++i) inputs.push_back(real_input(in, 2 + i, 8 + i, 13 + i));
  inputs.push_back(in.optional_input(7));
  return apply_as(in, {microsoft_domain, "EmbedLayerNormalization"}, inputs);
}

Edges self_attention(Call& in) {
  const DataType type = in.input(2)->type;
  return apply_as(in, {microsoft_domain, "Attention"},
                  {real_input(in, 0, 3, 6, type), real_input(in, 1, 4, 7, type), in.input(2),
                   in.optional_input(5), in.optional_input(8)});
}

Edges lstm(Call& in) {
  // Weights are [directions, inputs, gates], with a scale for each direction, or each of its gates.
  const auto weights = [&](int index, int scale) {
    const auto spread = [](Edge x) { return ops::unsqueeze(x, x->rank() == 1 ? Axes{1, 2} : Axes{1}); };
    return ops::transpose_matrix(ops::dequantize(in.input(index), spread(in.input(scale)),
                                                 spread(in.input(scale + 1)), DataType::fp32));
  };
  Edges inputs{in.input(0), weights(1, 8), weights(2, 10)};
  for (int index = 3; index < 8; ++index) inputs.push_back(in.optional_input(index));
  return apply_as(in, {"", "LSTM"}, inputs);
}

// ---- Products of bytes

Edge scaled_integer_product(Edge a, Edge a_zero, Edge b, Edge b_zero, Edge scale) {
  return cast(ops::matrix_product(ops::centered(a, a_zero), ops::centered(b, b_zero)), scale->type) * scale;
}

Edge integer_product_to_float(Call& in) {
  return plus(scaled_integer_product(in.input(0), in.optional_input(4), in.input(1), in.optional_input(5),
                                     in.input(2) * in.input(3)),
              in.optional_input(6));
}

Edge dynamically_quantized_product(Call& in) {
  const Edges a = ops::quantize_dynamically(in.input(0));
  return plus(scaled_integer_product(a[0], a[2], in.input(1), in.optional_input(3), a[1] * in.input(2)),
              in.optional_input(4));
}

Edge gemm(Call& in) {
  const auto factor = [&](int index, std::string_view is_transposed) {
    const Edge x = in.input(index);
    return ops::centered(in.flag(is_transposed) ? ops::transpose_matrix(x) : x, in.optional_input(index + 2));
  };
  const Edge sums = plus(matmul(factor(0, "transA"), factor(3, "transB")), in.optional_input(6));
  const Edge y = cast(sums, DataType::fp32) * (in.input(1) * in.input(4) * in.real("alpha", 1));
  return in.optional_input(7) ? quantized(in, y, 7) : y;
}

// ---- Weights in blocks

int field_bits(Call& in) {
  const std::int64_t bits = in.integer("bits", 4);
  expect(bits == 2 || bits == 4 || bits == 8, "fields of {} bits are not possible", bits);
  return static_cast<int>(bits);
}

std::int64_t block_size(Call& in, std::optional<std::int64_t> otherwise = {}) {
  const std::int64_t block = in.integer("block_size", otherwise);
  expect(block > 0, "the block size is {}", block);
  return block;
}

// Gives each element of `x` the parameter of its block.
Edge spread_blocks(Edge parameters, Edge x, int axis, std::int64_t block) {
  return ops::slice_range(ops::repeat_each(parameters, axis, block), axis, 0, ops::size(x, axis));
}

Edge block_quantized_product(Call& in) {
  if (in.optional_input(4)) fail(ErrorCode::unsupported, "g_idx is not supported");
  const int bits = field_bits(in);
  const std::int64_t block = block_size(in);
  const Dim columns = in.integer("N");
  const Dim blocks = ceil_div(Dim(in.integer("K")), block);
  const auto fields = [&](Edge packed) {
    return ops::unpack_bits(reshape(packed, {columns, packed->elements() / columns}), bits);
  };
  const auto per_block = [&](Edge x) { return reshape(cast(x, DataType::fp32), {columns, blocks, 1}); };

  Edge zero = in.optional_input(3);
  if (zero && zero->type == DataType::uint8) zero = ops::slice_range(fields(zero), 1, 0, blocks);
  const Edge steps = reshape(cast(fields(in.input(1)), DataType::fp32), {columns, blocks, block});
  const Edge weights = (zero ? steps - per_block(zero) : steps - (1 << (bits - 1))) * per_block(in.input(2));
  const Edge matrix = slice_axis(ops::flatten(cast(weights, in.input(0)->type), 1, 3), 1, 0, in.integer("K"));
  return plus(ops::matrix_product(in.input(0), ops::transpose_matrix(matrix)), in.optional_input(5));
}

Edge block_quantized_gather(Call& in) {
  Edge steps = in.input(0);
  const Edge scales = in.input(2);
  Edge zeros = in.optional_input(3);
  if (steps->type == DataType::uint8) {
    const int bits = field_bits(in);
    steps = ops::unpack_bits(steps, bits);
    zeros = zeros ? ops::slice_range(ops::unpack_bits(zeros, bits), -1, 0, ops::size(scales, -1))
                  : ops::full(in.graph(), DataType::uint8, scales->shape, 1 << (bits - 1));
  }
  const auto spread = [&](Edge x) {
    return spread_blocks(x, steps, ops::axis_of(steps, in.integer("quantize_axis", 1)), block_size(in, 128));
  };
  const Edge rows = ops::dequantize(steps, spread(scales), zeros ? spread(zeros) : zeros, scales->type);
  return ops::take(rows, in.input(1), ops::axis_of(rows, in.integer("gather_axis", 0)));
}

// What each code of bitsandbytes' FP4 and NF4 stands for.
constexpr std::array<std::array<float, 16>, 2> code_values{
    {{0, 1.F / 192, 2.F / 3, 1, 1.F / 3, 0.5, 1.F / 6, 0.25,  //
      0, -1.F / 192, -2.F / 3, -1, -1.F / 3, -0.5, -1.F / 6, -0.25},
     {-1, -0.69619280F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,  //
      0.07958030F, 0.16093020F, 0.24611230F, 0.33791524F, 0.44070983F, 0.56261700F, 0.72295684F, 1}}};

Edge coded_product(Call& in) {
  const Edge values =
      constant(in.graph(), {DataType::fp32, {16}},
               Bytes::copy_of(std::as_bytes(std::span(code_values.at(in.flag("quant_type"))))));
  // The first code of a byte is its high half.
  const Edge pairs = ops::unpack_bits(ops::unsqueeze(ops::flatten(in.input(1)), {1}), 4);
  const Dims shape{in.integer("N"), in.integer("K")};
  const Edge codes = ops::slice_range(ops::flatten(ops::flip(pairs, 1)), 0, 0, shape::product(shape));
  const Edge scales =
      spread_blocks(cast(ops::flatten(in.input(2)), DataType::fp32), codes, 0, block_size(in));
  const Edge weights = ops::take(values, cast(codes, DataType::int32), 0) * scales;
  const Edge matrix = reshape(cast(weights, in.input(0)->type), shape);
  return ops::matrix_product(in.input(0), in.flag("transB", true) ? ops::transpose_matrix(matrix) : matrix);
}

constexpr auto table = std::to_array<Operator>({
    {"DequantizeLinear", 1, as_standard},
    {"DynamicQuantizeLSTM", 1, lstm, "Only the weights are quantized."},
    {"DynamicQuantizeMatMul", 1, dynamically_quantized_product},
    {"GatherBlockQuantized", 1, block_quantized_gather, "The table is expanded at build time."},
    {"MatMulBnb4", 1, coded_product, "The weights are expanded at build time."},
    {"MatMulIntegerToFloat", 1, integer_product_to_float},
    {"MatMulNBits", 1, block_quantized_product, "The weights are expanded at build time. No `g_idx`."},
    {"QAttention", 1, self_attention, "No `do_rotary` or shared cache buffer."},
    {"QEmbedLayerNormalization", 1, embed_layer_norm},
    {"QGemm", 1, gemm},
    {"QLinearAdd", 1, binary},
    {"QLinearAveragePool", 1, unary},
    {"QLinearConcat", 1, join},
    {"QLinearGlobalAveragePool", 1, unary},
    {"QLinearLeakyRelu", 1, unary},
    {"QLinearMul", 1, binary},
    {"QLinearSigmoid", 1, unary},
    {"QLinearSoftmax", 1, unary},
    {"QLinearWhere", 1, where},
    {"QuantizeLinear", 1, as_standard},
});

}  // namespace

Table microsoft_quantized_operators() { return table; }

}  // namespace stoker::onnx
