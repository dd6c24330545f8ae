#pragma once

#include "import/onnx/proto.h"
#include "ir/graph.h"

namespace stoker::onnx {

/// For a `TensorProto.DataType`. Nothing for strings, complex numbers and unknown codes.
std::optional<DataType> find_type(std::int64_t code);
/// The same, but those are an error.
DataType element_type(std::int64_t code);

ir::Edge to_constant(ir::Graph& graph, const proto::Tensor& tensor);

}  // namespace stoker::onnx
