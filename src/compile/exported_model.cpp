// torch.export files as a `Model`. A buffer that the program writes to is state.

#include <functional>
#include <optional>
#include <set>
#include <tuple>

#include "compile/held_state.h"
#include "compile/model.h"
#include "compile/torch_values.h"
#include "import/torch/export/program.h"

namespace stoker::compile {
namespace {

using torch::Outcome;

class ExportedModel final : public Model {
 public:
  ExportedModel(const torch::Archive& archive, const std::filesystem::path& file)
      : Model(file), program_(archive), file_(file.string()) {}

  std::vector<std::string> input_names() const override { return program_.parameter_names(); }

  std::shared_ptr<ir::Graph> import(const ParseOptions& options) const override {
    if (!options.inputs.empty() || !options.outputs.empty())
      fail(ErrorCode::unsupported, "the inputs and outputs of a torch.export file cannot be chosen");
    // Once some buffers vary, a write that left another as it was may change it.
    for (std::set<std::string> held;;) {
      const std::size_t count = held.size();
      auto graph = graph_holding(options, held);
      if (held.size() == count) return graph;
    }
  }

  void bind(Call& call, std::span<const Value> positional) const override {
    expect_forward(call);
    add_positional(call, program_.parameter_names(), positional);
  }

  Program specialize(const Call& call, std::span<const Leaf> leaves) const override {
    const auto graph = std::make_shared<ir::Graph>();
    torch::Tracer tracer(*graph);
    TorchInputs inputs(tracer, leaves, program_.float_type());
    torch::Arguments arguments;
    for (const auto& [name, value] : call.arguments)
      arguments.keywords.emplace_back(name, inputs.convert(value));
    std::map<std::string, torch::Value> state;
    for (const auto& [name, value] : call.state) state.emplace(name, inputs.convert(value));
    const Outcome outcome =
        trace(tracer, arguments, [&](const std::string& name, const torch::Value& stored) {
          return state.contains(name) ? state.at(name) : stored;
        });
    Program program = program_of(tracer, outcome, call.wants_tensors);
    program.graph = graph;
    return program;
  }

 private:
  using Revise = std::function<torch::Value(const std::string& name, const torch::Value& stored)>;

  Outcome trace(torch::Tracer& tracer, const torch::Arguments& arguments, const Revise& revise) const {
    expect_unchanged();
    std::vector<std::tuple<std::string, torch::Tensor, ir::Edge>> loaded;
    const auto load = [&](const std::string& name, const torch::StoredTensor& stored) {
      const torch::Tensor constant(to_constant(tracer.root(), stored),
                                   {stored.strides.begin(), stored.strides.end()});
      const torch::Tensor tensor = *revise(name, constant).as<torch::Tensor>();
      loaded.emplace_back(name, tensor, tracer.read(tensor));
      return tensor;
    };
    const auto call = [&] { return program_.call(tracer, arguments, load); };
    Outcome outcome{file_.empty() ? call() : with_context([&] { return file_; }, call)};
    for (const auto& [name, tensor, before] : loaded) {
      if (tracer.read(tensor) != before) outcome.changes.emplace_back(name, tensor);
    }
    return outcome;
  }

  /// Adds to `held` the buffers that it should have held too.
  std::shared_ptr<ir::Graph> graph_holding(const ParseOptions& options, std::set<std::string>& held) const {
    auto graph = std::make_shared<ir::Graph>();
    torch::Tracer tracer(*graph);
    HeldState state(tracer);
    const Outcome outcome = trace(tracer, program_.declared_arguments(tracer, options.shapes),
                                  [&](const std::string& name, const torch::Value& stored) {
                                    return held.contains(name) ? state.hold(name, stored) : stored;
                                  });
    add_outputs(tracer, outcome.result, "output", true);
    for (const auto& [name, tensor] : outcome.changes) {
      if (!held.insert(name).second) state.update(name, tensor);
    }
    state.finish();
    return graph;
  }

  torch::ExportedProgram program_;
  std::string file_;
};

}  // namespace

std::unique_ptr<Model> open_exported_model(const torch::Archive& archive, const std::filesystem::path& file) {
  return std::make_unique<ExportedModel>(archive, file);
}

}  // namespace stoker::compile
