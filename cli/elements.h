#pragma once

#include <stoker/tensor.h>

#include <string>

namespace stoker::cli {

/// One element of a dense host tensor.
std::string format_element(const Tensor& tensor, std::int64_t index);

/// A host tensor to time a model on. Floats are normal and uint8 uniform. Other integers and bools are 1,
/// which is a full mask and nearly always a valid index.
Tensor sample_tensor(DataType type, const Shape& shape);

}  // namespace stoker::cli
