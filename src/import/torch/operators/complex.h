#pragma once

#include <optional>

#include "import/torch/call.h"

namespace stoker::torch {

/// The IR has no complex type. A complex tensor is an object that holds its two parts, and has no views.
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
};

}  // namespace stoker::torch
