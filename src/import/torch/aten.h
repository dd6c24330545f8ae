#pragma once

// PyTorch's operators, for both of its formats.
//
// A name is "aten::add" or "torchvision::nms", with no overload: the arguments choose that. The form in place
// ("aten::add_") and the keyword `out` come with each operator, and a copy ("aten::view_copy") with each
// view.
//
// Arithmetic, comparison and logic on numbers alone give a number, by Python's rules. What TorchScript asks
// of a tensor, such as its size or dtype, is here too. Operators on lists, dicts and strings are in
// script/builtins.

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
