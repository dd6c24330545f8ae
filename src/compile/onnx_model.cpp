// ONNX files as a `Model`.

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/data_type.h"
#include "base/error.h"
#include "compile/model.h"
#include "import/onnx/import.h"

namespace stoker::compile {
namespace {

using Kind = Value::Kind;

void gather_numbers(const Value& value, std::size_t axis, const Shape& shape, Values& numbers) {
  const bool is_row = value.kind() == Kind::list || value.kind() == Kind::tuple;
  const bool is_number = value.kind() >= Kind::boolean && value.kind() <= Kind::real;
  if (axis == shape.size() && is_number) return numbers.push_back(value);
  if (axis == shape.size() || !is_row || value.size() != shape[axis])
    fail(ErrorCode::invalid_argument, "it must be an array, a number, or lists of numbers of equal length");
  for (const Value& item : value.items()) gather_numbers(item, axis + 1, shape, numbers);
}

// Numbers take the declared type, unless that would cut off a fraction.
Tensor tensor_of(const Value& nested, std::optional<DataType> declared) {
  Shape shape;
  for (const Value* row = &nested; row->kind() == Kind::list || row->kind() == Kind::tuple;) {
    if (shape.emplace_back(row->size()) == 0) break;
    row = &row->items().front();
  }
  Values numbers;
  gather_numbers(nested, 0, shape, numbers);
  const bool has_reals = std::ranges::contains(numbers, Kind::real, &Value::kind);
  const bool keeps_values = declared && !is_narrow(*declared) && (!has_reals || is_float(*declared));
  Tensor tensor(keeps_values ? *declared : has_reals ? DataType::fp64 : DataType::int64, shape);
  auto* next = static_cast<std::byte*>(tensor.data());
  for (const Value& number : numbers) {
    if (number.kind() == Kind::real) {
      write_element(tensor.type(), next, number.as_double());
    } else {
      const std::int64_t whole = number.kind() == Kind::integer ? number.as_int() : number.as_bool() ? 1 : 0;
      write_element(tensor.type(), next, whole);
      if (!is_float(tensor.type()) && read_element<std::int64_t>(tensor.type(), next) != whole)
        fail(ErrorCode::invalid_argument, "{} does not fit in {}", whole, to_string(tensor.type()));
    }
    next += size_of(tensor.type());
  }
  return tensor;
}

Recipe recipe_for(const std::vector<ir::Port>& outputs, const std::vector<onnx::Declaration>& declared) {
  Recipe::Whole all{Kind::tuple};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // A plain tensor may have such a name too, but then the model declares it.
    const bool is_sequence = outputs[i].name.ends_with("[data]") &&
                             !std::ranges::contains(declared, outputs[i].name, &onnx::Declaration::name);
    all.parts.push_back(is_sequence ? Recipe{Recipe::Sequence{i++}} : Recipe{Recipe::Output{i}});
  }
  return all.parts.size() == 1 ? all.parts.front() : Recipe{all};
}

class OnnxModel final : public Model {
 public:
  OnnxModel(Bytes bytes, const std::filesystem::path& file) : Model({}), model_(std::move(bytes), file) {
    for (const onnx::Declaration& input : model_.inputs()) {
      if (!input.has_default) input_names_.push_back(input.name);
    }
  }

  std::span<const FileStamp> files() const override { return model_.files(); }

  std::vector<std::string> input_names() const override { return input_names_; }

  std::shared_ptr<ir::Graph> import(const ParseOptions& options) const override {
    return model_.import({.shapes = options.shapes, .inputs = options.inputs, .outputs = options.outputs});
  }

  void bind(Call& call, std::span<const Value> positional) const override {
    expect_forward(call);
    if (call.arguments.empty() && !call.wants_tensors && positional.size() < input_names_.size()) {
      fail(ErrorCode::invalid_argument, "the model takes {} inputs, not {}: {}", input_names_.size(),
           positional.size(), fmt::join(input_names_, ", "));
    }
    add_positional(call, input_names_, positional);
    for (auto& argument : call.arguments) {
      if (argument.second.is_tensor() || argument.second.is_none()) continue;
      argument.second = with_context([&] { return fmt::format("input \"{}\"", argument.first); },
                                     [&] { return conform(argument.first, argument.second); });
    }
  }

  Program specialize(const Call& /*call*/, std::span<const Leaf> leaves) const override {
    std::set<std::string> decisive;
    while (true) {
      try {
        const auto graph = model_.import({.examples = examples_of(leaves, decisive)});
        return {graph, recipe_for(graph->outputs(), model_.outputs())};
      } catch (const onnx::NeedsValues& needs) {
        const std::size_t before = decisive.size();
        decisive.insert(needs.inputs.begin(), needs.inputs.end());
        if (decisive.size() == before) throw;
      }
    }
  }

 private:
  using Examples = std::map<std::string, std::vector<onnx::Example>>;

  Value conform(const std::string& name, const Value& value) const {
    const auto input = std::ranges::find(model_.inputs(), name, &onnx::Declaration::name);
    if (input == model_.inputs().end()) return tensor_of(value, {});
    if (!input->is_sequence) return tensor_of(value, input->type);
    Values items = value.items();
    for (Value& item : items) item = item.is_tensor() ? item : tensor_of(item, input->type);
    return Value::list(std::move(items));
  }

  Examples examples_of(std::span<const Leaf> leaves, const std::set<std::string>& decisive) const {
    std::map<std::string_view, const Leaf*> unused;
    for (const Leaf& leaf : leaves) unused.emplace(leaf.name, &leaf);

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
           unused.begin()->first, fmt::join(input_names_, "\", \""));
    }
    for (const std::string& name : input_names_) {
      if (!examples.contains(name)) fail(ErrorCode::invalid_argument, "input \"{}\" is missing", name);
    }
    return examples;
  }

  static onnx::Example example_of(const Leaf& argument, const onnx::Declaration& input,
                                  const std::set<std::string>& decisive) {
    const Tensor& tensor = argument.value.as_tensor();
    if (decisive.contains(argument.name) || decisive.contains(input.name)) {
      return {.type = tensor.type(), .shape = tensor.shape(), .value = bytes_of(tensor)};
    }
    return {.type = argument.is_converted ? input.type.value_or(tensor.type()) : tensor.type(),
            .shape = tensor.shape(),
            .varying_axes = argument.varying_axes};
  }

  onnx::Model model_;
  std::vector<std::string> input_names_;
};

}  // namespace

std::unique_ptr<Model> open_onnx_model(Bytes bytes, const std::filesystem::path& file) {
  return std::make_unique<OnnxModel>(std::move(bytes), file);
}

}  // namespace stoker::compile
