#pragma once

// A TorchScript method's parameters, as a call or a build must fill them.

#include <stoker/network.h>

#include <span>

#include "compile/call.h"
#include "import/torch/script/evaluation.h"

namespace stoker::compile {

/// All but `self`.
std::span<const torch::script::Parameter> parameters_of(const torch::script::Function& method);

/// Names the arguments, checks their types, and converts them as PyTorch does: an int to a float, a tuple to
/// a list, a scalar tensor to a number.
void bind_arguments(const torch::script::Function& method, std::span<const Value> positional, Call& call);

/// Adds an input for each tensor that `options.shapes` names, and for each number that has no default.
/// `traced` gives the types that `options.types` does not, or else floats are `float_type`.
torch::script::NamedValues declare_arguments(const torch::script::Function& method,
                                             const ParseOptions& options,
                                             std::span<const torch::script::Pickle::Tensor> traced,
                                             DataType float_type, ir::Graph& graph);

}  // namespace stoker::compile
