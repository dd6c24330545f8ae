#pragma once

#include "shape/dim.h"

namespace stoker::shape {

/// Bounds on an operation's result, given bounds on its operands.
Bounds apply(Operation operation, Bounds a, Bounds b);

/// The atom for an operation that could not be simplified; or a constant, where its bounds leave one value.
Dim opaque(Operation operation, const Dim& a, const Dim& b);

}  // namespace stoker::shape
