#include "inputs.h"

#include <fmt/format.h>
#include <stoker/io_binding.h>
#include <stoker/module.h>

#include "elements.h"
#include "npy.h"
#include "options.h"
#include "text.h"

namespace stoker::cli {
namespace {

using Shapes = std::map<std::string, Shape>;

/// A name and a path may both hold '=', so the longest name that fits decides. A lone input needs no name.
std::pair<std::string, std::string> split_input(const std::string& text, std::span<const std::string> names) {
  const std::string* longest = nullptr;
  for (const std::string& name : names) {
    if (text.starts_with(name + '=') && (!longest || name.size() > longest->size())) longest = &name;
  }
  if (longest) return {*longest, text.substr(longest->size() + 1)};
  if (names.size() == 1 && (!text.contains('=') || std::filesystem::exists(text))) return {names[0], text};
  refuse("--input {}: expected NAME=FILE.npy, where the model's inputs are: {}", text,
         fmt::join(names, ", "));
}

Shapes stated_shapes(const Arguments& arguments, const Engine& engine, const NamedTensors& files) {
  Shapes shapes;
  for (const auto& [name, range] : build_options(arguments).shapes) {
    if (const auto binding = engine.binding(name); !binding || !binding->is_input)
      refuse("--shape: the plan has no input \"{}\"", name);
    shapes[name] = range.opt;
  }
  for (const auto& [name, tensor] : files) shapes[name] = tensor.shape();
  return shapes;
}

/// Whether a dimension of `input` is likely the same as that of `other`, as a mask's are those of its ids.
bool goes_with(const Binding& input, const Binding& other, std::size_t axis) {
  if (axis >= other.dims.size() || (axis > 0 && other.dims.size() != input.dims.size())) return false;
  return input.range.max[axis] == unbounded ||
         (input.range.min[axis] == other.range.min[axis] && input.range.max[axis] == other.range.max[axis]);
}

/// The optimum, but as large as the inputs with stated shapes where it goes with them.
Shape made_up_shape(const Binding& input, const Engine& engine, const Shapes& stated) {
  Shape shape = input.range.opt;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (input.dims[axis] != dynamic) continue;
    for (const Binding& other : engine.inputs()) {
      const auto found = stated.find(other.name);
      if (found == stated.end() || axis >= found->second.size() || !goes_with(input, other, axis)) continue;
      shape[axis] = found->second[axis];
      break;
    }
  }
  return shape;
}

}  // namespace

std::vector<std::string> names_of(std::span<const Binding> bindings) {
  std::vector<std::string> names;
  for (const Binding& binding : bindings) names.push_back(binding.name);
  return names;
}

NamedTensors read_inputs(const Arguments& arguments, std::span<const std::string> names) {
  NamedTensors inputs;
  for (const std::string& text : arguments.inputs) {
    const auto [name, path] = split_input(text, names);
    if (inputs.contains(name)) refuse("--input names \"{}\" twice", name);
    inputs.emplace_back(name, read_npy(path));
  }
  return inputs;
}

Opened open_with_files(const Arguments& arguments) {
  if (names_plan(arguments)) {
    const Engine engine = load_engine(arguments);
    return {engine, read_inputs(arguments, names_of(engine.inputs()))};
  }
  NamedTensors files;
  if (!arguments.inputs.empty())
    files = read_inputs(arguments, Module::load(arguments.file, {.device = cpu()}).input_names());
  return {build_engine(arguments, files), files};
}

NamedTensors choose_inputs(const Arguments& arguments, const Engine& engine, const NamedTensors& files) {
  if (const BatchRange range = engine.batch();
      arguments.batch && (arguments.batch < range.min || arguments.batch > range.max)) {
    refuse("--batch {} is outside this plan's range {}..{}", *arguments.batch, range.min, range.max);
  }
  const Shapes stated = stated_shapes(arguments, engine, files);

  NamedTensors inputs;
  for (const Binding& input : engine.inputs()) {
    Shape shape = stated.contains(input.name) ? stated.at(input.name) : made_up_shape(input, engine, stated);
    const bool takes_batch =
        arguments.batch && !shape.empty() && !input.dims.empty() && input.dims[0] == dynamic;
    if (files.contains(input.name)) {
      if (takes_batch && shape[0] != arguments.batch)
        refuse("--batch is {}, but the file for \"{}\" has a batch of {}", *arguments.batch, input.name,
               shape[0]);
      inputs.emplace_back(input.name, files[input.name]);
      continue;
    }
    if (takes_batch) shape[0] = *arguments.batch;
    inputs.emplace_back(input.name, sample_tensor(input.type, shape));
  }
  return inputs;
}

NamedTensors run_once(const Arguments& arguments, const Engine& engine, const NamedTensors& inputs) {
  Context context = engine.create_context({.memory_limit = arguments.memory_limit});
  IoBinding io(context);
  for (const auto& [name, tensor] : inputs) io.bind_input(name, tensor);
  for (const Binding& output : engine.outputs()) io.bind_output(output.name, cpu());
  io.run();
  return io.outputs();
}

}  // namespace stoker::cli
