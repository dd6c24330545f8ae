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
  /// Whether it stands for a complex tensor, whose two parts lie along its last axis.
  bool holds_pairs = false;
};

/// `complex` has the type of its parts, and all else as the file gives it.
StoredTensor as_pairs(StoredTensor complex);

/// Fails unless every element lies within the storage.
void validate(const StoredTensor& tensor);
/// Validates it. Nothing is copied: a tensor that is not contiguous becomes a view of a constant.
Edge to_constant(Graph& graph, const StoredTensor& tensor);

}  // namespace stoker::torch
