#include "json.h"

#include "text.h"

namespace stoker::cli {
namespace {

/// A model's names need not be UTF-8.
std::string to_text(const Json& json) {
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace

void print_json(const Json& json) { fmt::print("{}", to_text(json)); }

void write_json(const std::filesystem::path& path, const Json& json) { write_file(path, {to_text(json)}); }

Json describe(const StepInfo& step) {
  return {{"kind", step.kind}, {"nodes", step.nodes}, {"operations", step.operations}, {"bytes", step.bytes}};
}

}  // namespace stoker::cli
