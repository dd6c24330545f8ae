#include "import/onnx/tensor.h"

#include <array>

#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/narrow.h"

namespace stoker::onnx {
namespace {

using enum DataType;

constexpr int string_code = 8;
// In the order of `TensorProto.DataType`.
constexpr auto types = std::to_array<std::optional<DataType>>({
    {},           fp32,     uint8,        int8,   uint16, int16,    int32,    int64, {},
    boolean,      fp16,     fp64,         uint32, uint64, {},       {},       bf16,  fp8_e4m3fn,
    fp8_e4m3fnuz, fp8_e5m2, fp8_e5m2fnuz, uint4,  int4,   fp4_e2m1, fp8_e8m0, uint2, int2,
});

// Each number holds an element's bits, whatever the type.
Bytes pack_integers(const std::vector<std::int64_t>& integers, std::size_t size) {
  return Bytes::make(integers.size() * size, [&](std::span<std::byte> to) {
    for (std::size_t i = 0; i < integers.size(); ++i) std::memcpy(&to[i * size], &integers[i], size);
  });
}

ir::Edge densify(ir::Graph& graph, const proto::Tensor& tensor, const Dims& shape) {
  const ir::Edge values = to_constant(graph, *tensor.sparse_values);
  const ir::Edge indices = to_constant(graph, *tensor.sparse_indices);
  const ir::Edge blank = ops::zeros(graph, values->type, shape);
  if (indices->rank() == 2) return ops::put_points(blank, indices, values);
  return reshape(scatter(ops::flatten(blank), indices, values, 0), shape);
}

}  // namespace

std::optional<DataType> find_type(std::int64_t code) {
  return code >= 0 && code < std::ssize(types) ? types[code] : std::nullopt;
}

DataType element_type(std::int64_t code) {
  if (const std::optional<DataType> type = find_type(code)) return *type;
  if (code == string_code) fail(ErrorCode::unsupported, "strings are not supported");
  fail(code == 0 ? ErrorCode::invalid_model : ErrorCode::unsupported, "element type {} is not supported",
       code);
}

ir::Edge to_constant(ir::Graph& graph, const proto::Tensor& tensor) {
  const DataType type = element_type(tensor.type);
  const Dims shape(tensor.shape.begin(), tensor.shape.end());
  for (const std::int64_t size : tensor.shape)
    ops::expect(size >= 0, "a tensor has shape {}", to_string(shape));
  if (tensor.sparse_values) return densify(graph, tensor, shape);

  Bytes bytes = tensor.raw ? *tensor.raw : pack_integers(tensor.integers, size_of(type));
  const int bits = ops::bits_of(type);
  if (bits >= 8) return constant(graph, {type, shape}, std::move(bytes));
  const Dim count = shape::product(shape);
  const ir::Edge packed = constant(graph, {uint8, {ceil_div(count, 8 / bits)}}, std::move(bytes));
  return bitcast(reshape(slice_axis(ops::unpack_bits(packed, bits), 0, 0, count), shape), type);
}

}  // namespace stoker::onnx
