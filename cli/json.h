#pragma once

#include <fmt/core.h>
#include <stoker/plan_info.h>

#include <nlohmann/json.hpp>

namespace stoker::cli {

using Json = nlohmann::ordered_json;

/// A model's names need not be UTF-8.
inline void print_json(const Json& json) {
  fmt::print("{}\n", json.dump(2, ' ', true, Json::error_handler_t::replace));
}

inline Json describe(const StepInfo& step) {
  return {{"kind", step.kind}, {"nodes", step.nodes}, {"operations", step.operations}, {"bytes", step.bytes}};
}

}  // namespace stoker::cli
