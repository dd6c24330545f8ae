#pragma once

#include <stoker/plan_info.h>

#include <filesystem>
#include <nlohmann/json.hpp>

namespace stoker::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& json);
void write_json(const std::filesystem::path& path, const Json& json);

Json describe(const StepInfo& step);

}  // namespace stoker::cli
