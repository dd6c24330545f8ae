#pragma once

// Between PyTorch's complex values and their parts.

#include <optional>

#include "import/torch/call.h"
#include "ops/complex.h"

namespace stoker::torch {

using ops::Complex;

enum class Part : std::uint8_t { real, imaginary };

Value complex_number(double real, double imaginary);
/// With a storage of its own.
ComplexTensor complex_tensor(const Complex& x);
bool is_complex(const Value& value);

/// Of a tensor or a number, which may be real. That of a complex tensor is a view.
Value part_of(Tracer& tracer, const Value& value, Part part);
/// Of a real value, the imaginary part is null.
Complex read_complex(Tracer& tracer, const Value& value);
/// The type of the parts of the call's "dtype" or "other", if that is complex.
std::optional<DataType> requested_part_type(Call& in);
/// A copy of the real tensor "self" with that type, if there is one.
std::optional<ComplexTensor> converted_to_complex(Call& in);

}  // namespace stoker::torch
