// `stoker run`.

#include <fmt/format.h>
#include <stoker/module.h>

#include <cctype>
#include <climits>

#include "elements.h"
#include "inputs.h"
#include "json.h"
#include "logging.h"
#include "npy.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

constexpr std::int64_t shown_elements = 10;

struct Results {
  Device device;
  NamedTensors outputs;
};

/// Only the model knows which inputs it can do without, so the hint waits for its refusal.
template <class Run>
NamedTensors run_on_files(const NamedTensors& inputs, const std::vector<std::string>& names, Run&& run) {
  try {
    return run(inputs);
  } catch (const Error& error) {
    std::string flags;
    for (const std::string& name : names) {
      if (!inputs.contains(name)) flags += fmt::format(" --input {}=FILE.npy", name);
    }
    if (flags.empty() || error.code() != ErrorCode::invalid_argument) throw;
    refuse("{}; add{}", error.what(), flags);
  }
}

Results run_engine(const Arguments& arguments) {
  const auto [engine, files] = open_with_files(arguments);
  const auto run = [&](const NamedTensors& inputs) { return run_once(arguments, engine, inputs); };
  return {engine.device(), run_on_files(files, names_of(engine.inputs()), run)};
}

/// A module builds for the shapes that the files have.
Results run_module(const Arguments& arguments) {
  const ProgressScope progress;
  const Module module = Module::load(arguments.file, build_options(arguments));
  const auto run = [&](const NamedTensors& inputs) { return module.run(inputs); };
  return {module.device(),
          run_on_files(read_inputs(arguments, module.input_names()), module.input_names(), run)};
}

/// Percent-encodes what could lead out of a folder, in a way that keeps different names different.
std::string file_name(std::string_view output, std::size_t position) {
  std::string name;
  for (const unsigned char c : output) {
    name +=
        c == '/' || c == '\\' || c == '%' || std::iscntrl(c) ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  name += ".npy";
  return name.size() <= NAME_MAX ? name : fmt::format("%output{}.npy", position);
}

}  // namespace

void run_command(const Arguments& arguments) {
  const bool needs_engine = names_plan(arguments) || !arguments.shapes.empty() || arguments.memory_limit;
  const auto [device, outputs] = needs_engine ? run_engine(arguments) : run_module(arguments);
  const bool writes = !arguments.output_folder.empty();
  if (writes) std::filesystem::create_directories(arguments.output_folder);

  Json list = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, tensor] : outputs) {
    const std::string path = arguments.output_folder / file_name(name, rows.size());
    const std::string type(to_string(tensor.type()));
    if (writes) write_npy(path, tensor);
    list.push_back(
        {{"name", name}, {"type", type}, {"shape", tensor.shape()}, {"file", writes ? Json(path) : Json()}});
    rows.push_back(
        {name, type, format_shape(tensor.shape()), writes ? path : format_elements(tensor, shown_elements)});
  }

  if (arguments.json) return print_json({{"device", to_string(device)}, {"outputs", list}});
  fmt::print("Ran on {}\n", to_string(device));
  print_table("<<<<", std::move(rows));
}

}  // namespace stoker::cli
