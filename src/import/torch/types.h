#pragma once

#include <stoker/types.h>

#include <optional>

namespace stoker::torch {

/// Between element types and the numbers of `c10::ScalarType`. A type that one side lacks is an error.
DataType from_scalar_type(std::int64_t code);
std::int64_t to_scalar_type(DataType type);
/// Nothing for a type that Stoker lacks.
std::optional<DataType> find_scalar_type(std::int64_t code);

/// The type of a complex type's parts, or nothing for any other.
std::optional<DataType> find_part_type(std::int64_t code);

/// The number of the complex type that has such parts.
std::int64_t to_complex_type(DataType part);

/// `torch.promote_types`.
DataType promote_types(DataType a, DataType b);

}  // namespace stoker::torch
