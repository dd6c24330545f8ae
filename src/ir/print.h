#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace stoker::ir {

/// "conv", "transpose", or a Map's opcode.
std::string_view kind_name(const Op& op);

/// One line for each node that is used, with regions indented.
std::string to_string(const Graph& graph);

}  // namespace stoker::ir
