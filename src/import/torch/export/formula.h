#pragma once

#include <functional>
#include <string_view>

#include "import/torch/tracer.h"

namespace stoker::torch {

/// Gives the value of a variable or of a SymPy symbol.
using Lookup = std::function<Value(const std::string& name)>;

/// Works out a size as SymPy writes it, "Mul(Integer(2), Symbol('s0'))", or a guard as Python does,
/// "L['x'].size()[0] % 8 == 0". A form that it does not know is an `unsupported` error.
Value evaluate_formula(Tracer& tracer, std::string_view text, const Lookup& lookup);

}  // namespace stoker::torch
