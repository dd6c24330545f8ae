#pragma once

#include "base/bytes.h"
#include "import/torch/tensor.h"

namespace stoker::torch {

/// A tensor as a file holds it. The offset and the strides count elements.
struct StoredTensor {
  Bytes storage;
  DataType type;
  std::int64_t offset = 0;
  Integers sizes, strides;
};

/// Fails unless every element lies within the storage.
void validate(const StoredTensor& tensor);
/// Validates it. Nothing is copied: a tensor that is not contiguous becomes a view of a constant.
Edge to_constant(Graph& graph, const StoredTensor& tensor);

}  // namespace stoker::torch
