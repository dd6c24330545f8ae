// ONNX files as a `Model`.

#include <fmt/format.h>

#include <set>

#include "base/error.h"
#include "compile/model.h"
#include "import/onnx/import.h"

namespace stoker::compile {
namespace {

class OnnxModel final : public Model {
 public:
  OnnxModel(Bytes bytes, const std::filesystem::path& file) : model_(std::move(bytes), file) {}

  std::vector<std::string> input_names() const override {
    std::vector<std::string> names;
    for (const onnx::Declaration& input : model_.inputs()) {
      if (!input.has_default) names.push_back(input.name);
    }
    return names;
  }

  std::shared_ptr<ir::Graph> import(const ParseOptions& options) const override {
    return model_.import({.shapes = options.shapes, .inputs = options.inputs, .outputs = options.outputs});
  }

  std::shared_ptr<ir::Graph> specialize(std::span<const Argument> arguments) const override {
    std::set<std::string> decisive;
    while (true) {
      try {
        return model_.import({.examples = examples_of(arguments, decisive)});
      } catch (const onnx::NeedsValues& needs) {
        const std::size_t before = decisive.size();
        decisive.insert(needs.inputs.begin(), needs.inputs.end());
        if (decisive.size() == before) throw;
      }
    }
  }

 private:
  using Examples = std::map<std::string, std::vector<onnx::Example>>;

  Examples examples_of(std::span<const Argument> arguments, const std::set<std::string>& decisive) const {
    std::map<std::string_view, const Argument*> unused;
    for (const Argument& argument : arguments) unused.emplace(argument.name, &argument);

    Examples examples;
    for (const onnx::Declaration& input : model_.inputs()) {
      std::vector<onnx::Example> given;
      const auto take = [&](const std::string& name) {
        const auto found = unused.extract(name);
        if (found) given.push_back(example_of(*found.mapped(), input, decisive));
        return !found.empty();
      };
      if (!input.is_sequence) take(input.name);
      while (input.is_sequence && take(fmt::format("{}[{}]", input.name, given.size()))) continue;
      if (!given.empty() || input.is_sequence || input.is_optional) examples[input.name] = std::move(given);
    }

    if (!unused.empty()) {
      fail(ErrorCode::invalid_argument, "there is no input \"{}\": the inputs are \"{}\"",
           unused.begin()->first, fmt::join(input_names(), "\", \""));
    }
    for (const std::string& name : input_names()) {
      if (!examples.contains(name)) fail(ErrorCode::invalid_argument, "input \"{}\" is missing", name);
    }
    return examples;
  }

  static onnx::Example example_of(const Argument& argument, const onnx::Declaration& input,
                                  const std::set<std::string>& decisive) {
    const Tensor& tensor = argument.tensor;
    if (decisive.contains(argument.name) || decisive.contains(input.name)) {
      return {.type = tensor.type(), .shape = tensor.shape(), .value = bytes_of(tensor)};
    }
    return {.type = argument.is_converted ? input.type.value_or(tensor.type()) : tensor.type(),
            .shape = tensor.shape(),
            .varying_axes = argument.varying_axes};
  }

  onnx::Model model_;
};

}  // namespace

std::unique_ptr<Model> open_onnx_model(Bytes bytes, const std::filesystem::path& file) {
  return std::make_unique<OnnxModel>(std::move(bytes), file);
}

}  // namespace stoker::compile
