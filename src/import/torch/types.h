#pragma once

#include <stoker/types.h>

#include <string_view>

namespace stoker::torch {

/// Between element types and the numbers of `c10::ScalarType`. A type that one side lacks is an error.
DataType from_scalar_type(std::int64_t code);
std::int64_t to_scalar_type(DataType type);

/// `torch.promote_types`.
DataType promote_types(DataType a, DataType b);

}  // namespace stoker::torch
