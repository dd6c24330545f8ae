#include "options.h"

#include <fmt/format.h>
#include <stoker/build.h>

#include <charconv>

#include "logging.h"
#include "text.h"

namespace stoker::cli {
namespace {

/// Splits NAME=VALUE at the last '=', since only the name may hold one.
std::pair<std::string, std::string_view> split_named(std::string_view flag, std::string_view text) {
  const std::size_t equals = text.rfind('=');
  if (equals == text.npos) refuse("{} {}: expected NAME=VALUE", flag, text);
  return {std::string(text.substr(0, equals)), text.substr(equals + 1)};
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  if (text == "scalar") return shape;
  for (const std::string_view digits : split(text, 'x')) {
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), shape.emplace_back());
    if (error != std::errc() || end != digits.end() || shape.back() < 0) {
      refuse("\"{}\" is not a shape such as 1x3x224x224", text);
    }
  }
  return shape;
}

ShapeRange parse_range(std::string_view text) {
  const std::vector<std::string_view> shapes = split(text, ':');
  if (shapes.size() == 1) return parse_shape(text);
  if (shapes.size() != 3) refuse("--shape: \"{}\" is neither one shape nor three, as in MIN:OPT:MAX", text);
  return {parse_shape(shapes[0]), parse_shape(shapes[1]), parse_shape(shapes[2])};
}

Engine within_limit(Engine engine, const Arguments& arguments) {
  if (arguments.memory_limit && engine.scratch_bytes() > *arguments.memory_limit) {
    throw Error(
        ErrorCode::out_of_memory,
        fmt::format("the plan needs {} of scratch, above the limit of {}; raise that, or use smaller shapes",
                    format_bytes(engine.scratch_bytes()), format_bytes(*arguments.memory_limit)));
  }
  return engine;
}

}  // namespace

BuildOptions build_options(const Arguments& arguments) {
  BuildOptions options{.tune = arguments.tune,
                       .threads = arguments.threads,
                       .keep_fp32 = arguments.keep_fp32,
                       .gpu = arguments.gpu,
                       .driver_only = arguments.driver_only};
  if (!arguments.device.empty()) options.device = parse_device(arguments.device);
  if (!arguments.precision.empty()) options.precision = parse_precision(arguments.precision);
  for (const std::string& text : arguments.shapes) {
    const auto [name, range] = split_named("--shape", text);
    if (!options.shapes.emplace(name, parse_range(range)).second) refuse("--shape names \"{}\" twice", name);
  }
  for (const std::string& text : arguments.io_types) {
    const auto [name, type] = split_named("--io-type", text);
    if (!options.io_types.emplace(name, parse_data_type(type)).second)
      refuse("--io-type names \"{}\" twice", name);
  }
  return options;
}

// A look at a pipe would use up its start, and no model can be read from one.
bool holds_plan(const std::filesystem::path& file) {
  std::error_code missing;
  return std::filesystem::is_fifo(file, missing) || Engine::is_plan(file);
}

bool names_plan(const Arguments& arguments) {
  if (!holds_plan(arguments.file)) return false;
  for (const auto& [is_given, flag] :
       {std::pair(!arguments.precision.empty(), "--precision"),
        std::pair(!arguments.io_types.empty(), "--io-type"),
        std::pair(!arguments.keep_fp32.empty(), "--keep-fp32"), std::pair(!arguments.gpu.empty(), "--gpu"),
        std::pair(arguments.driver_only, "--driver-only"),
        std::pair(arguments.tune.value_or(false), "--tune")}) {
    if (is_given)
      refuse("{} is a plan, which {} cannot change; give the model instead", arguments.file.string(), flag);
  }
  return true;
}

Engine load_engine(const Arguments& arguments) {
  const LoadOptions options{.device = build_options(arguments).device, .threads = arguments.threads};
  return within_limit(Engine::load(arguments.file, options), arguments);
}

Engine build_engine(const Arguments& arguments, const NamedTensors& examples) {
  const ProgressScope progress;
  BuildOptions options = build_options(arguments);
  if (examples.empty()) return within_limit(build(arguments.file, options), arguments);
  ParseOptions fitted{.types = options.io_types};
  for (const auto& [name, tensor] : examples) {
    if (arguments.shapes.empty()) options.shapes[name] = tensor.shape();
    fitted.types.emplace(name, tensor.type());
  }
  fitted.shapes = options.shapes;
  return within_limit(build(Network::parse(arguments.file, fitted), options), arguments);
}

}  // namespace stoker::cli
