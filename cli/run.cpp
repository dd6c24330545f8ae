// `stoker run`.

#include <fmt/format.h>
#include <stoker/io_binding.h>
#include <stoker/module.h>

#include <cctype>

#include "elements.h"
#include "json.h"
#include "npy.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

struct Results {
  Device device;
  NamedTensors outputs;
};

Results run_engine(const Arguments& arguments) {
  const Engine engine = open_engine(arguments);
  Context context = engine.create_context();
  IoBinding io(context);
  for (const auto& [name, tensor] : read_inputs(arguments, engine)) io.bind_input(name, tensor);
  for (const Binding& output : engine.outputs()) io.bind_output(output.name, cpu());
  io.run();
  return {engine.device(), io.outputs()};
}

/// A module builds for the shapes that the files have.
Results run_module(const Arguments& arguments) {
  const Module module = Module::load(arguments.file, build_options(arguments));
  return {module.device(), module.run(read_inputs(arguments, module.input_names()))};
}

/// Percent-encodes what could lead out of a folder, in a way that keeps different names different.
std::string file_name(std::string_view output) {
  std::string name;
  for (const unsigned char c : output) {
    name +=
        c == '/' || c == '\\' || c == '%' || std::iscntrl(c) ? fmt::format("%{:02X}", c) : std::string(1, c);
  }
  return name + ".npy";
}

std::string preview(const Tensor& tensor) {
  constexpr std::int64_t shown = 10;
  std::vector<std::string> values;
  for (std::int64_t i = 0; i < std::min(tensor.elements(), shown); ++i)
    values.push_back(format_element(tensor, i));
  if (tensor.elements() > shown) values.emplace_back("...");
  return fmt::to_string(fmt::join(values, " "));
}

}  // namespace

void run_command(const Arguments& arguments) {
  const bool has_shapes = names_plan(arguments) || !arguments.shapes.empty();
  const auto [device, outputs] = has_shapes ? run_engine(arguments) : run_module(arguments);
  const bool writes = !arguments.output_folder.empty();
  if (writes) std::filesystem::create_directories(arguments.output_folder);

  Json list = Json::array();
  std::vector<std::vector<std::string>> rows;
  for (const auto& [name, tensor] : outputs) {
    const std::string path = arguments.output_folder / file_name(name);
    const std::string type(to_string(tensor.type()));
    if (writes) write_npy(path, tensor);
    list.push_back(
        {{"name", name}, {"type", type}, {"shape", tensor.shape()}, {"file", writes ? Json(path) : Json()}});
    rows.push_back({name, type, format_shape(tensor.shape()), writes ? path : preview(tensor)});
  }

  if (arguments.json) return print_json({{"device", to_string(device)}, {"outputs", list}});
  fmt::print("Ran on {}\n", to_string(device));
  print_table("<<<<", std::move(rows));
}

}  // namespace stoker::cli
