#pragma once

// PyTorch's operators, for both of its formats.
//
// A name is "aten::add" or "torchvision::nms", with no overload: the arguments choose that. The form in place
// ("aten::add_") and the keyword `out` come with each operator.
//
// Arithmetic, comparison and logic on numbers alone give a number, by Python's rules: add, sub, mul, div,
// floordiv, remainder, pow, neg, abs, min, max, eq, ne, lt, le, gt, ge, __and__, __or__, __xor__, __not__,
// __lshift__, __rshift__, floor, ceil, trunc, round, sqrt, log, exp and the like. Int, Float, Bool, item and
// ScalarImplicit take a number or a tensor. What TorchScript asks of a tensor is here too: aten::size, dim,
// numel, len, is_floating_point, and prim::NumToTensor, tolist, dtype, device, layout, data, is_cuda,
// is_nested, requires_grad, min, max and abs. Operators on lists, dicts and strings are not.

#include <string_view>

#include "import/torch/tracer.h"

namespace stoker::torch {

struct Arguments {
  Values positional;
  std::vector<std::pair<std::string, Value>> keywords;
};

bool is_supported(std::string_view name);

/// Arguments that have a default may be left out. Several results come as a tuple. An error starts with the
/// operator's name.
Value call_operator(Tracer& tracer, std::string_view name, const Arguments& arguments);

}  // namespace stoker::torch
