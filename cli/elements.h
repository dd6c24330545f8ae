#pragma once

#include <stoker/tensor.h>

#include <string>

#include "json.h"

namespace stoker::cli {

// These take dense host tensors.

/// The first elements, with spaces between.
std::string format_elements(const Tensor& tensor, std::int64_t most);
/// A flat list, in which integers keep all their digits.
Json to_json(const Tensor& tensor);
bool are_finite(const Tensor& tensor);

/// A host tensor to time a model on. Floats are normal and uint8 uniform. Other integers and bools are 1,
/// which is a full mask and nearly always a valid index.
Tensor sample_tensor(DataType type, const Shape& shape);

}  // namespace stoker::cli
