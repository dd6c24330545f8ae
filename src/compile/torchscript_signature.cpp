#include "compile/torchscript_signature.h"

#include <fmt/format.h>

#include <algorithm>

#include "compile/recipe.h"
#include "import/torch/script/annotations.h"

namespace stoker::compile {
namespace {

using torch::script::Annotation;
using torch::script::Function;
using torch::script::Parameter;
using Type = Annotation::Kind;
using Kind = Value::Kind;

// ---- A call's arguments

std::optional<Value> conform(const Value& value, const Annotation& type);

std::optional<Value> conform_number(const Value& value, Kind wanted) {
  const bool is_scalar = value.is_tensor() && value.as_tensor().rank() == 0;
  const Value number =
      is_scalar ? number_in(value.as_tensor(), kind_of_number(value.as_tensor().type())) : value;
  if (number.kind() < Kind::boolean || number.kind() > wanted) return std::nullopt;
  if (number.kind() == wanted) return number;
  const std::int64_t whole = number.kind() == Kind::integer ? number.as_int() : number.as_bool() ? 1 : 0;
  return wanted == Kind::real ? Value(static_cast<double>(whole)) : Value(whole);
}

std::optional<Value> conform_items(const Value& value, const Annotation& type) {
  if (value.kind() != Kind::tuple && value.kind() != Kind::list) return std::nullopt;
  const bool is_list = type.kind() == Type::list;
  if (!is_list && value.size() != type.arguments().size()) return std::nullopt;
  Values items;
  for (const Value& item : value.items()) {
    std::optional<Value> converted = conform(item, type.argument(is_list ? 0 : items.size()));
    if (!converted) return std::nullopt;
    items.push_back(*std::move(converted));
  }
  return is_list ? Value::list(std::move(items)) : Value::tuple(std::move(items));
}

std::optional<Value> conform_entries(const Value& value, const Annotation& type) {
  if (value.kind() != Kind::dict) return std::nullopt;
  Value::Entries entries;
  for (const auto& entry : value.entries()) {
    const std::optional<Value> key = conform(entry.first, type.argument(0));
    const std::optional<Value> item = conform(entry.second, type.argument(1));
    if (!key || !item) return std::nullopt;
    entries.emplace_back(*key, *item);
  }
  return Value::dict(std::move(entries));
}

// An alternative that takes it as it is comes before one that converts it.
std::optional<Value> conform_to_either(const Value& value, const Annotation& type) {
  std::optional<Value> best;
  for (const torch::script::Expression& alternative : type.arguments()) {
    const std::optional<Value> converted = conform(value, alternative);
    if (converted && converted->kind() == value.kind()) return converted;
    if (!best) best = converted;
  }
  return best;
}

std::optional<Value> conform(const Value& value, const Annotation& type) {
  const auto only_if = [&](bool fits) { return fits ? std::optional(value) : std::nullopt; };
  switch (type.kind()) {
    case Type::any: return value;
    case Type::none: return only_if(value.is_none());
    case Type::tensor: return only_if(value.is_tensor());
    case Type::string:
    case Type::device: return only_if(value.kind() == Kind::string);
    case Type::boolean: return conform_number(value, Kind::boolean);
    case Type::integer: return conform_number(value, Kind::integer);
    case Type::real: return conform_number(value, Kind::real);
    case Type::number:
      return conform_number(value, value.kind() == Kind::integer ? Kind::integer : Kind::real);
    case Type::tuple:
    case Type::list: return conform_items(value, type);
    case Type::dict: return conform_entries(value, type);
    case Type::optional: return value.is_none() ? value : conform(value, type.argument(0));
    case Type::either: return conform_to_either(value, type);
    case Type::named: return only_if(value.kind() == Kind::object || value.kind() == Kind::tuple);
  }
  return std::nullopt;
}

std::string signature_of(const Function& method) {
  std::vector<std::string> texts;
  for (const Parameter& parameter : parameters_of(method))
    texts.push_back(fmt::format("{}: {}{}", parameter.name, Annotation(parameter.type).text(),
                                parameter.default_value ? " = ..." : ""));
  return fmt::format("{}({})", method.name, fmt::join(texts, ", "));
}

// ---- A plan's inputs

class InputDeclarer {
 public:
  InputDeclarer(const ParseOptions& options, DataType float_type, ir::Graph& graph)
      : options_(options), float_type_(float_type), graph_(graph) {}

  /// Whether a shape is given for it, or for a part of it.
  bool is_given(const std::string& name) const {
    return options_.shapes.contains(name) || !keys_of(name).empty();
  }

  torch::Value declare(const std::string& name, const Annotation& type,
                       const torch::StoredTensor* traced = nullptr) {
    switch (type.kind()) {
      case Type::tensor: return tensor(name, traced);
      case Type::boolean: return torch::Scalar{graph_.add_input(name, {DataType::boolean, {}})};
      case Type::integer: return torch::Scalar{graph_.add_input(name, {DataType::int64, {}})};
      case Type::real: return torch::Scalar{graph_.add_input(name, {DataType::fp64, {}})};
      case Type::optional: return is_given(name) ? declare(name, type.argument(0), traced) : torch::Value();
      case Type::tuple:
      case Type::list: return items(name, type);
      case Type::dict: return entries(name, type);
      default:
        fail(ErrorCode::unsupported, "input \"{}\" is of type {}, which a Module takes but a plan does not",
             name, type.text());
    }
  }

  void check_all_declared() const {
    if (!missing_.empty()) {
      fail(ErrorCode::invalid_argument,
           "a TorchScript file holds no input shapes: give them, as with --shape {}",
           fmt::join(missing_, " --shape "));
    }
    std::vector<std::string> names;
    for (const ir::Port& input : graph_.inputs()) names.push_back(input.name);
    for (const auto& [name, range] : options_.shapes) {
      if (!std::ranges::contains(names, name))
        fail(ErrorCode::invalid_argument, "a shape is given for \"{}\", but the inputs are \"{}\"", name,
             fmt::join(names, "\", \""));
    }
  }

 private:
  /// "a" and "b", for the shapes "name[a]" and "name[b][0]".
  std::vector<std::string> keys_of(const std::string& name) const {
    std::vector<std::string> keys;
    for (const auto& [given, range] : options_.shapes) {
      if (!given.starts_with(name + "[")) continue;
      const std::string key = given.substr(name.size() + 1, given.find(']', name.size()) - name.size() - 1);
      if (keys.empty() || keys.back() != key) keys.push_back(key);
    }
    return keys;
  }

  torch::Value items(const std::string& name, const Annotation& type) {
    const bool is_list = type.kind() == Type::list;
    const std::size_t count =
        is_list ? std::max<std::size_t>(keys_of(name).size(), 1) : type.arguments().size();
    torch::Values parts;
    for (std::size_t i = 0; i < count; ++i)
      parts.push_back(declare(name + subscript_text(i), type.argument(is_list ? 0 : i)));
    return is_list ? torch::Value(torch::List(std::move(parts))) : torch::Tuple{std::move(parts)};
  }

  torch::Value entries(const std::string& name, const Annotation& type) {
    if (type.argument(0).kind() != Type::string)
      fail(ErrorCode::unsupported,
           "input \"{}\" is a dict whose keys are not strings, which a plan does not take", name);
    const torch::Dict dict;
    for (const std::string& key : is_given(name) ? keys_of(name) : std::vector<std::string>{"KEY"})
      dict.items->emplace_back(key, declare(name + subscript_text(key), type.argument(1)));
    return dict;
  }

  // A float input is cast to the model's own type, and any other is taken as it is.
  DataType type_of(const std::string& name, const torch::StoredTensor* traced) const {
    if (traced != nullptr) return traced->type;
    const auto given = options_.types.find(name);
    return given == options_.types.end() || is_float(given->second) ? float_type_ : given->second;
  }

  torch::Value tensor(const std::string& name, const torch::StoredTensor* traced) {
    const auto given = options_.shapes.find(name);
    if (given == options_.shapes.end()) {
      missing_.push_back(fmt::format(
          "{}={}", name, traced != nullptr ? fmt::format("{}", fmt::join(traced->sizes, "x")) : "SHAPE"));
      return {};
    }
    const auto& [min, opt, max] = given->second;
    if (min.size() != opt.size() || min.size() != max.size())
      fail(ErrorCode::invalid_argument, "input \"{}\": its three shapes differ in rank", name);
    Dims dims;
    for (std::size_t axis = 0; axis < min.size(); ++axis)
      dims.push_back(size(name, axis, {min[axis], opt[axis], max[axis]}));
    return graph_.add_input(name, {type_of(name, traced), std::move(dims)});
  }

  // First axes that have one range are one batch.
  Dim size(const std::string& name, std::size_t axis, const Shape& range) {
    const bool is_any = range == Shape(3, dynamic);
    if (!is_any && (range[0] < 0 || !std::ranges::is_sorted(range))) {
      fail(ErrorCode::invalid_argument,
           "input \"{}\": dimension {}: {} is not a minimum, an optimum and a maximum", name, axis,
           fmt::join(range, ":"));
    }
    if (!is_any && range[0] == range[2]) return range[0];
    const Dim symbol = graph_.add_symbol(fmt::format("{}[{}]", name, axis),
                                         is_any ? shape::Bounds{} : shape::Bounds{range[0], range[2]},
                                         is_any ? 1 : range[1]);
    return axis == 0 ? batches_.try_emplace(range, symbol).first->second : symbol;
  }

  const ParseOptions& options_;
  DataType float_type_;
  ir::Graph& graph_;
  std::vector<std::string> missing_;
  std::map<Shape, Dim> batches_;
};

}  // namespace

std::span<const Parameter> parameters_of(const Function& method) {
  return std::span(method.parameters).subspan(method.parameters.empty() ? 0 : 1);
}

void bind_arguments(const Function& method, std::span<const Value> positional, Call& call) {
  const std::span<const Parameter> parameters = parameters_of(method);
  const auto refuse = [&](const std::string& problem) {
    fail(ErrorCode::invalid_argument, "{}: {}", signature_of(method), problem);
  };
  if (positional.size() > parameters.size())
    refuse(fmt::format("it takes {} inputs, not {}", parameters.size(), positional.size()));
  for (std::size_t i = 0; i < positional.size(); ++i)
    call.arguments.emplace_back(parameters[i].name, positional[i]);
  for (auto& [name, value] : call.arguments) {
    const auto parameter = std::ranges::find(parameters, name, &Parameter::name);
    if (parameter == parameters.end()) refuse(fmt::format("there is no input \"{}\"", name));
    std::optional<Value> converted = conform(value, parameter->type);
    if (!converted) refuse(fmt::format("input \"{}\" cannot be {:.100}", name, to_string(value)));
    value = *std::move(converted);
  }
  for (const Parameter& parameter : parameters.subspan(positional.size())) {
    if (!parameter.default_value &&
        !std::ranges::contains(call.arguments, parameter.name, &NamedValues::value_type::first))
      refuse(fmt::format("input \"{}\" is missing", parameter.name));
  }
}

torch::script::NamedValues declare_arguments(const Function& method, const ParseOptions& options,
                                             std::span<const torch::script::Pickle::Tensor> traced,
                                             DataType float_type, ir::Graph& graph) {
  InputDeclarer declarer(options, float_type, graph);
  torch::script::NamedValues arguments;
  for (std::size_t i = 0; const Parameter& parameter : parameters_of(method)) {
    const torch::StoredTensor* example = i < traced.size() ? traced[i++].get() : nullptr;
    if (!parameter.default_value || declarer.is_given(parameter.name))
      arguments.emplace_back(parameter.name, declarer.declare(parameter.name, parameter.type, example));
  }
  declarer.check_all_declared();
  return arguments;
}

}  // namespace stoker::compile
