#pragma once

#include <optional>

#include "import/torch/call.h"

namespace stoker::torch {

/// The IR has no complex type. A complex tensor is an object that holds its two parts.
struct Complex {
  Edge real;
  /// Null where `of` was given a real tensor.
  Edge imaginary;

  static Complex of(Call& in, Call::Name name);
  /// "self" as the call's "dtype", if that is complex.
  static std::optional<Complex> converted(Call& in);
  /// From and to a last axis that holds the two parts.
  static Complex from_pairs(Edge pairs);
  Edge pairs() const;

  Value value() const;
  /// For what PyTorch may share with another tensor. A write to it is an error, since that other would miss
  /// it.
  Value read_only() const;
};

Value complex_number(double real, double imaginary);

/// Whether it is a list that holds a complex tensor, or is the number of a complex dtype.
bool is_complex_kind(const Value& value);

/// Writes to a complex tensor and gives true, or gives false for any other destination.
bool store_complex(Tracer& tracer, const Value& destination, const Value& source);

}  // namespace stoker::torch
