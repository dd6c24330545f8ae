#include "import/torch/export/program.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/torch/export/interpreter.h"
#include "import/torch/export/sizes.h"
#include "import/torch/export/tree.h"

namespace stoker::torch {
namespace {

// Each argument by its parameter's name, in the parameters' order.
Dict bind_arguments(const std::vector<std::string>& names, const Arguments& arguments) {
  if (arguments.positional.size() > names.size())
    fail(ErrorCode::invalid_argument, "it takes {} arguments, not {}", names.size(),
         arguments.positional.size());
  const Dict bound;
  for (const Value& value : arguments.positional)
    bound.items->emplace_back(names[bound.items->size()], value);
  const std::span rest = std::span(names).subspan(bound.items->size());
  for (const auto& [name, value] : arguments.keywords) {
    if (!std::ranges::contains(rest, name))
      fail(ErrorCode::invalid_argument, "there is no input \"{}\": the inputs are \"{}\"", name,
           fmt::join(names, "\", \""));
  }
  for (const std::string& name : rest) {
    const auto found = std::ranges::find(arguments.keywords, name, &std::pair<std::string, Value>::first);
    if (found == arguments.keywords.end()) fail(ErrorCode::invalid_argument, "input \"{}\" is missing", name);
    bound.items->emplace_back(name, found->second);
  }
  return bound;
}

Values leaves_of(const schema::Program& program, const Dict& arguments) {
  Values leaves;
  auto next = arguments.items->begin();
  for (const schema::Tree& group : program.arguments.children) {
    for (const schema::Tree& tree : group.children) {
      const auto& [name, value] = *next++;
      flatten(tree, value, *name.as<std::string>(), leaves);
    }
  }
  return leaves;
}

}  // namespace

struct ExportedProgram::Contents : schema::Program {};

bool is_exported_program(const Archive& archive) {
  return archive.contains("archive_format") || archive.contains("serialized_exported_program.json");
}

ExportedProgram::ExportedProgram(const Archive& archive) {
  Contents contents{schema::read_program(archive)};
  drop_unused_nodes(contents.graph);
  check_support(contents.graph);
  contents_ = std::make_shared<Contents>(std::move(contents));
}

const std::vector<std::string>& ExportedProgram::parameter_names() const {
  return contents_->parameter_names;
}

DataType ExportedProgram::float_type() const {
  const auto found = std::ranges::find_if(contents_->inputs, is_float, &schema::Input::type);
  return found == contents_->inputs.end() ? DataType::fp32 : found->type;
}

Arguments ExportedProgram::declared_arguments(Tracer& tracer,
                                              const std::map<std::string, ShapeRange>& shapes) const {
  const Values leaves = declare_inputs(tracer, *contents_, shapes);
  const Value both = unflatten(contents_->arguments, leaves);
  Arguments arguments{*both.items()->front().items()};
  for (const auto& [name, value] : *both.items()->back().as<Dict>()->items)
    arguments.positional.push_back(value);
  return arguments;
}

Value ExportedProgram::call(Tracer& tracer, const Arguments& arguments, const Load& load) const {
  const schema::Program& program = *contents_;
  const Dict bound = bind_arguments(program.parameter_names, arguments);
  const Values given = admit_inputs(tracer, program, leaves_of(program, bound));
  check_guards(tracer, program, bound);

  Values inputs;
  auto next = given.begin();
  for (const schema::Input& input : program.inputs) {
    const Value value = input.stored_name.empty() ? *next++ : load(input.stored_name, input.stored);
    inputs.push_back(input.stored.holds_pairs ? ComplexTensor{*value.as<Tensor>()} : value);
  }
  const Values outputs = interpret(tracer, program.graph, inputs);

  // Every new value is read before any is written, as one buffer may take another's old value.
  Values results;
  std::vector<std::pair<Tensor, Edge>> writes;
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<std::string>& destination = program.destinations[i];
    if (!destination) {
      results.push_back(outputs[i]);
      continue;
    }
    const auto index = std::ranges::find(program.graph.inputs, *destination, &schema::Argument::name) -
                       program.graph.inputs.begin();
    expect(index < std::ssize(inputs) && inputs[index].tensor_or_pairs() != nullptr,
           "there is no tensor \"{}\" to write to", *destination);
    const auto* complex = outputs[i].as<ComplexTensor>();
    writes.emplace_back(*inputs[index].tensor_or_pairs(),
                        tracer.edge_of(complex != nullptr ? complex->pairs : outputs[i]));
  }
  for (const auto& [tensor, elements] : writes) tracer.write(tensor, elements);
  return unflatten(program.result, results);
}

}  // namespace stoker::torch
