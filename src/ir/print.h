#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace stoker::ir {

/// "conv", "transpose", or a Map's opcode.
std::string_view kind_name(const Op& op);

/// "fp32[batch, 3]".
std::string describe_type(const Node& node);

/// One line for each node that is used, with regions indented.
std::string to_string(const Graph& graph);

}  // namespace stoker::ir
