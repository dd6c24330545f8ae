// `stoker trtexec`, which translates TensorRT's flags to those of the other commands.

#include "trtexec.h"

#include <fmt/format.h>
#include <fnmatch.h>
#include <stoker/module.h>
#include <stoker/network.h>

#include <algorithm>

#include "elements.h"
#include "inputs.h"
#include "json.h"
#include "logging.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

using Names = std::vector<std::string>;
using Pairs = std::vector<std::pair<std::string, std::string>>;

/// These name what Stoker does anyway.
constexpr std::string_view redundant_flags =
    "--useCudaGraph --noDataTransfers --useSpinWait --separateProfileRun --explicitBatch "
    "--precisionConstraints "
    "--profilingVerbosity --nvtxMode --directIO --allowGPUFallback --sparsity=disable --streams=1 "
    "--infStreams=1";

/// These steer TensorRT's own builder or its reports, and leave the results as they are.
constexpr std::string_view ignored_flags =
    "--avgRuns --avgTiming --minTiming --percentile --timingCacheFile --noBuilderCache --noCompilationCache "
    "--tacticSources --heuristic --preview --maxAuxStreams --streams --infStreams --threads --exposeDMA "
    "--useManagedMemory --sleepTime --idleTime --exportTimes --exportProfile --exportLayerInfo --refit "
    "--versionCompatible --vc --hardwareCompatibilityLevel --sparsity=enable --allocationStrategy";

void screen(std::string_view flag) {
  const std::string_view name = flag.substr(0, flag.find('='));
  const auto is_among = [&](std::string_view list) {
    return std::ranges::any_of(split(list, ' '),
                               [&](std::string_view each) { return each == name || each == flag; });
  };
  if (is_among(redundant_flags)) return;
  if (is_among(ignored_flags))
    return warn(fmt::format("{} is ignored; it does not change the results", name));
  if (is_among("--int8 --fp8 --int4 --best --calib")) {
    refuse("{} is not supported: Stoker does not quantize. A model that is quantized already runs without it",
           name);
  }
  refuse("{} is not supported, and might change the results; `stoker trtexec --help` lists the flags", flag);
}

/// Reads NAME:VALUE,NAME:VALUE. A name may hold colons, and may be in single quotes.
Pairs split_pairs(std::string_view flag, std::string_view text) {
  Pairs pairs;
  while (!text.empty()) {
    const bool is_quoted = text.starts_with('\'');
    const std::size_t closing = is_quoted ? text.find("':", 1) : 0;
    const std::string_view item = text.substr(0, text.find(',', closing));
    const std::size_t end = is_quoted ? closing : item.rfind(':');
    if (end == item.npos) refuse("{}: \"{}\" is not NAME:VALUE", flag, item);
    pairs.emplace_back(item.substr(is_quoted, end - is_quoted), item.substr(end + 1 + is_quoted));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
  return pairs;
}

/// By input. A name with a '*' stands for all the inputs that match it and are not named outright.
std::map<std::string, std::string> by_input(std::string_view flag, std::string_view text,
                                            const Names& inputs) {
  std::map<std::string, std::string> values;
  for (const auto& [pattern, value] : split_pairs(flag, text)) {
    bool is_used = false;
    for (const std::string& input : inputs) {
      const bool matches = pattern.contains('*') && fnmatch(pattern.c_str(), input.c_str(), 0) == 0;
      if (pattern == input || (matches && !values.contains(input))) values[input] = value;
      is_used = is_used || pattern == input || matches;
    }
    if (!is_used)
      refuse("{}: there is no input \"{}\"; the inputs are: {}", flag, pattern, fmt::join(inputs, ", "));
  }
  return values;
}

Names shape_flags(const std::map<std::string, std::string>& shapes) {
  Names flags;
  for (const auto& [name, shape] : shapes) flags.push_back(fmt::format("{}={}", name, shape));
  return flags;
}

/// A range needs all three of its flags. Without one, the optimum or the shape to run is the only shape.
Names translate_ranges(const TrtexecFlags& flags) {
  const Names inputs = Module::load(flags.onnx, {.device = cpu()}).input_names();
  auto min = by_input("--minShapes", flags.min_shapes, inputs);
  auto opt = by_input("--optShapes", flags.opt_shapes, inputs);
  auto max = by_input("--maxShapes", flags.max_shapes, inputs);
  for (const std::string& name : inputs) {
    if (!min.contains(name) && !max.contains(name)) continue;
    if (!min.contains(name) || !opt.contains(name) || !max.contains(name))
      refuse("input \"{}\" needs all of --minShapes, --optShapes and --maxShapes, or --optShapes alone",
             name);
    opt[name] = fmt::format("{}:{}:{}", min[name], opt[name], max[name]);
  }
  opt.merge(by_input("--shapes", flags.shapes, inputs));
  return shape_flags(opt);
}

/// Reads TYPE:LAYOUT for each binding in order, or once for all.
template <class OwnType>
void translate_formats(std::string_view flag, std::string_view text, const Names& names, OwnType own_type,
                       Names& io_types) {
  const Pairs formats = split_pairs(flag, text);
  if (formats.size() > 1 && formats.size() != names.size())
    refuse("{} has {} formats for these {}: {}", flag, formats.size(), names.size(), fmt::join(names, ", "));
  for (std::size_t i = 0; i < names.size() && !formats.empty(); ++i) {
    const auto& [type, layouts] = formats[formats.size() == 1 ? 0 : i];
    if (!std::ranges::contains(split(layouts, '+'), "chw"))
      refuse("{}: the layout {} is not supported; buffers are dense and row-major, which is chw", flag,
             layouts);
    if (parse_data_type(type) == own_type(names[i])) continue;
    if (type == "int8")
      refuse("{}: int8 for \"{}\" needs a scale, and Stoker does not quantize", flag, names[i]);
    io_types.push_back(fmt::format("{}={}", names[i], type));
  }
}

Names translate_io_types(const TrtexecFlags& flags, const Arguments& arguments) {
  Names io_types;
  if (flags.input_formats.empty() && flags.output_formats.empty()) return io_types;
  const Network network = Network::parse(flags.onnx, {.shapes = build_options(arguments).shapes});
  translate_formats(
      "--inputIOFormats", flags.input_formats, network.input_names(),
      [&](const std::string& name) { return network.input(name).type(); }, io_types);
  translate_formats(
      "--outputIOFormats", flags.output_formats, network.output_names(),
      [&](const std::string& name) { return network.output(name).type(); }, io_types);
  return io_types;
}

/// As in trtexec, fp32 models use TF32 unless told not to.
std::string translate_precision(const TrtexecFlags& flags) {
  if (flags.strongly_typed && (flags.fp16 || flags.bf16))
    refuse("--stronglyTyped keeps the model's own types, so it cannot go with --fp16 or --bf16");
  if (flags.strongly_typed) return "";
  return flags.fp16 ? "fp16" : flags.bf16 ? "bf16" : flags.no_tf32 ? "fp32" : "tf32";
}

Names translate_layer_precisions(const TrtexecFlags& flags) {
  Names kept;
  for (const auto& [node, precision] : split_pairs("--layerPrecisions", flags.layer_precisions)) {
    if (precision == "fp32") {
      kept.push_back(node);
    } else if (precision != translate_precision(flags)) {
      refuse("--layerPrecisions: a node can only be kept in fp32, not {}", precision);
    }
  }
  return kept;
}

std::size_t translate_size(std::string_view flag, std::string_view text) {
  const std::optional<std::size_t> bytes = parse_size(text, 'M');
  if (!bytes) refuse("{}: \"{}\" is not a size such as 1024, 512M or 1.5G", flag, text);
  return *bytes;
}

std::optional<std::size_t> translate_memory_limit(const TrtexecFlags& flags) {
  std::optional<std::size_t> limit;
  if (!flags.workspace.empty()) limit = translate_size("--workspace", flags.workspace);
  for (const auto& [pool, size] : split_pairs("--memPoolSize", flags.pool_sizes)) {
    if (pool == "workspace") {
      limit = translate_size("--memPoolSize", size);
    } else {
      warn(fmt::format("--memPoolSize: the pool {} is ignored; Stoker has only a workspace", pool));
    }
  }
  return limit;
}

Arguments translate(const TrtexecFlags& flags) {
  const bool is_number =
      !flags.device.empty() && flags.device.find_first_not_of("0123456789") == std::string::npos;
  Arguments arguments{.file = flags.load_engine.empty() ? flags.onnx : flags.load_engine,
                      .device = is_number ? "cuda:" + flags.device : flags.device,
                      .memory_limit = translate_memory_limit(flags),
                      .plan = flags.save_engine,
                      .lists_steps = true,
                      .seconds = flags.seconds,
                      .warm_up_seconds = flags.warm_up_milliseconds / 1000,
                      .runs = std::max(flags.iterations, 1),
                      .profile = flags.dumps_profile};
  // A plan is built already. Scripts often pass it the flags that it was built with, which trtexec ignores.
  if (!flags.load_engine.empty()) return arguments;
  arguments.precision = translate_precision(flags);
  arguments.keep_fp32 = translate_layer_precisions(flags);
  if (std::erase(arguments.keep_fp32, "*") > 0) arguments.precision = "fp32";
  arguments.shapes = translate_ranges(flags);
  arguments.io_types = translate_io_types(flags, arguments);
  if (flags.optimization_level == 0) arguments.tune = false;
  return arguments;
}

/// The files hold bare elements, as NumPy's `tofile` writes them.
void load_inputs(const TrtexecFlags& flags, const Engine& engine, const NamedTensors& inputs) {
  for (const auto& [name, path] : by_input("--loadInputs", flags.inputs, names_of(engine.inputs()))) {
    const Tensor& tensor = inputs[name];
    FileReader file(path);
    const std::size_t bytes = file.read(tensor.data(), tensor.bytes());
    if (bytes == tensor.bytes() && file.size().value_or(bytes) == bytes) continue;
    refuse("{} has {} bytes, but input \"{}\" is {} {}, which is {} bytes with no header", path,
           file.size().value_or(bytes), name, to_string(tensor.type()), format_shape(tensor.shape()),
           tensor.bytes());
  }
}

void report_outputs(const TrtexecFlags& flags, const NamedTensors& outputs) {
  Json list = Json::array();
  for (const auto& [name, tensor] : outputs) {
    if (flags.dumps_output) {
      fmt::print("{}: ({})\n{}\n", printable(name), format_shape(tensor.shape()),
                 format_elements(tensor, tensor.elements()));
    }
    if (flags.output_file.empty()) continue;
    list.push_back(
        {{"name", name}, {"dimensions", format_shape(tensor.shape())}, {"values", to_json(tensor)}});
  }
  if (!flags.output_file.empty()) write_json(flags.output_file, list);
}

}  // namespace

void trtexec_command(const TrtexecFlags& flags) {
  std::ranges::for_each(flags.others, screen);
  if (flags.onnx.empty() && flags.load_engine.empty())
    refuse("give a model with --onnx, or a plan with --loadEngine");
  // A loaded engine does not know its model.
  if (std::error_code missing; std::filesystem::equivalent(flags.onnx, flags.save_engine, missing))
    refuse("--saveEngine names the model itself");
  Arguments arguments = translate(flags);
  const Engine engine = flags.load_engine.empty() ? build_and_report(arguments) : load_engine(arguments);
  if (!flags.load_engine.empty() && !flags.save_engine.empty()) engine.save(flags.save_engine);
  if (flags.dumps_layers) print_description(engine.info(), arguments);
  if (flags.skips_inference) return;

  arguments.shapes = shape_flags(by_input("--shapes", flags.shapes, names_of(engine.inputs())));
  const NamedTensors inputs = choose_inputs(arguments, engine, {});
  load_inputs(flags, engine, inputs);
  bench_engine(arguments, engine, inputs);
  if (flags.dumps_output || !flags.output_file.empty())
    report_outputs(flags, run_once(arguments, engine, inputs));
}

}  // namespace stoker::cli
