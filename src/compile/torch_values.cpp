#include "compile/torch_values.h"

#include <algorithm>
#include <set>

#include "import/torch/script/objects.h"

namespace stoker::compile {
namespace {

using Kind = Value::Kind;
using torch::script::Instance;

std::optional<Value> known_value(const torch::Value& value) {
  if (value.is<torch::None>()) return Value();
  if (const auto* flag = value.as<bool>()) return *flag;
  if (const auto* real = value.as<double>()) return *real;
  if (const auto* text = value.as<std::string>()) return *text;
  if (const auto* dim = value.as<Dim>(); dim != nullptr && dim->is_constant()) return dim->value();
  if (value.is<torch::AnyDevice>()) return "cpu";
  return std::nullopt;
}

class OutputWriter {
 public:
  OutputWriter(torch::Tracer& tracer, bool wants_tensors) : tracer_(tracer), wants_tensors_(wants_tensors) {
    for (const ir::Port& output : tracer.root().outputs()) names_.insert(output.name);
  }

  Recipe write(const torch::Value& value, const std::string& name, int depth) {
    // A list may hold itself, or hold another many times over.
    constexpr int most_parts = 1 << 20;
    if (depth > Value::max_depth || ++parts_ > most_parts)
      fail(ErrorCode::unsupported, "the result is nested over {} deep, or has over {} parts",
           Value::max_depth, most_parts);
    if (const auto known = known_value(value); known && !(wants_tensors_ && value.is_number()))
      return {*known};
    if (value.is<torch::Tensor>()) return {Recipe::Output{add(name, tracer_.edge_of(value))}};
    if (value.is_number())
      return {Recipe::Output{add(name, tracer_.edge_of(value)), kind_of_number(type_of_number(value))}};
    if (const auto* packed = torch::script::packed_items(value)) {
      const std::size_t first = add(name + "[data]", packed->data);
      add(name + "[shapes]", packed->shapes);
      return {
          Recipe::Sequence{first, packed->are_numbers ? kind_of_number(packed->data->type) : Kind::tensor}};
    }
    return {write_whole(value, name, depth + 1)};
  }

 private:
  Recipe::Whole write_whole(const torch::Value& value, const std::string& name, int depth) {
    if (const torch::Values* items = value.items()) {
      Recipe::Whole whole{value.is<torch::Tuple>() ? Kind::tuple : Kind::list};
      for (const torch::Value& item : *items)
        whole.parts.push_back(write(item, name + subscript_text(whole.parts.size()), depth));
      return whole;
    }
    const auto* instance = torch::object_as<Instance>(value);
    const auto* dict = instance != nullptr ? &instance->attributes : value.as<torch::Dict>();
    if (dict == nullptr)
      fail(ErrorCode::unsupported, "{} cannot be returned, or kept in an attribute", value.type_name());
    Recipe::Whole whole{instance != nullptr ? Kind::object : Kind::dict};
    if (instance != nullptr) whole.class_name = instance->class_name;
    for (const auto& [key, item] : *dict->items) {
      const std::optional<Value> known = known_value(key);
      if (!known) fail(ErrorCode::unsupported, "a dict whose keys are not known cannot be returned");
      whole.keys.push_back(*known);
      whole.parts.push_back(write(
          item, name + (instance != nullptr ? "." + known->as_string() : subscript_text(*known)), depth));
    }
    return whole;
  }

  std::size_t add(std::string name, ir::Edge edge) {
    while (!names_.insert(name).second) name += "'";
    tracer_.root().add_output(std::move(name), edge);
    return tracer_.root().outputs().size() - 1;
  }

  torch::Tracer& tracer_;
  bool wants_tensors_;
  std::set<std::string> names_;
  int parts_ = 0;
};

}  // namespace

torch::Value to_torch_constant(const Value& value) {
  switch (value.kind()) {
    case Kind::none: return {};
    case Kind::boolean: return value.as_bool();
    case Kind::integer: return value.as_int();
    case Kind::real: return value.as_double();
    default: return value.as_string();
  }
}

torch::Value TorchInputs::convert(const Value& value) {
  if (is_leaf(value)) return convert(std::exchange(leaves_, leaves_.subspan(1)).front());
  if (value.kind() == Kind::tuple || value.kind() == Kind::list) {
    torch::Values items;
    for (const Value& item : value.items()) items.push_back(convert(item));
    return value.kind() == Kind::list ? torch::Value(torch::List(std::move(items)))
                                      : torch::Tuple{std::move(items)};
  }
  const torch::Dict dict;
  if (value.kind() == Kind::dict) {
    for (const auto& [key, item] : value.entries())
      dict.items->emplace_back(to_torch_constant(key), convert(item));
    return dict;
  }
  if (value.kind() != Kind::object) return to_torch_constant(value);
  for (const auto& [name, item] : value.attributes()) dict.items->emplace_back(name, convert(item));
  return torch::script::make_object<Instance>(value.class_name(), dict);
}

torch::Value TorchInputs::convert(const Leaf& leaf) {
  if (leaf.value.is_tensor()) {
    const DataType type = leaf.value.as_tensor().type();
    return add_input(leaf, leaf.is_converted && is_float(type) ? float_type_ : type);
  }
  if (leaf.varies) return torch::Scalar{add_input(leaf, DataType::fp64)};
  if (leaf.varying_axes.empty()) return to_torch_constant(leaf.value);
  const Dims& parts = add_input(leaf, DataType::uint8)->shape;
  return parts[1] - parts[2];
}

ir::Edge TorchInputs::add_input(const Leaf& leaf, DataType type) {
  const Shape shape = input_shape(leaf.value);
  Dims dims(shape.begin(), shape.end());
  for (const int axis : leaf.varying_axes) {
    dims[axis] = tracer_.root().add_symbol(fmt::format("{}[{}]", leaf.name, axis), {}, shape[axis]);
    if (leaf.value.is_tensor())
      dims[axis] = shared_sizes_.try_emplace({axis, shape[axis]}, dims[axis]).first->second;
  }
  return tracer_.root().add_input(leaf.name, {type, std::move(dims)});
}

Recipe add_outputs(torch::Tracer& tracer, const torch::Value& result, const std::string& name,
                   bool wants_tensors) {
  return OutputWriter(tracer, wants_tensors).write(result, name, 0);
}

Program program_of(torch::Tracer& tracer, const torch::Outcome& outcome, bool wants_tensors) {
  Program program{.result = add_outputs(tracer, outcome.result, "output", wants_tensors)};
  const std::size_t result_outputs = tracer.root().outputs().size();
  for (const auto& [path, value] : outcome.changes)
    program.changes.emplace_back(path, add_outputs(tracer, value, "next." + path, false));
  program.state_outputs = tracer.root().outputs().size() - result_outputs;
  return program;
}

}  // namespace stoker::compile
