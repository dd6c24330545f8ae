#pragma once

#include <string_view>

namespace stoker::ir {

/// Ports whose names start with this are no bindings of the graph's plan. Each such output is what the input
/// in its place among them takes in the next run. They have fixed shapes, and start as zeros.
inline constexpr std::string_view state_prefix{"\0state.", 7};

}  // namespace stoker::ir
