// The interpreter's expressions.

#include <algorithm>
#include <array>
#include <charconv>

#include "base/hash.h"
#include "import/torch/complex.h"
#include "import/torch/script/annotations.h"
#include "import/torch/script/builtins.h"
#include "import/torch/script/interpreter.h"
#include "import/torch/types.h"

namespace stoker::torch::script {
namespace {

using Kind = Expression::Kind;

struct FunctionReference final : Object {
  explicit FunctionReference(const Function& function) : function(function) {}
  std::string type_name() const override { return "function"; }

  const Function& function;
};

// "aten::add" for "torch.add", and so on. Empty for what is no operator.
std::string operator_name(std::string_view name) {
  constexpr auto plain = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"int", "aten::Int"},
      {"float", "aten::Float"},
      {"bool", "aten::Bool"},
      {"str", "aten::str"},
      {"print", "prim::Print"},
      {"sorted", "aten::sorted"},
      {"fork", "prim::fork"},
  });
  if (name.starts_with("torch.")) return fmt::format("aten::{}", name.substr(name.find('.') + 1));
  if (name.starts_with("ops.")) {
    name.remove_prefix(name.find('.') + 1);
    return fmt::format("{}::{}", name.substr(0, name.find('.')), name.substr(name.find('.') + 1));
  }
  const auto* found = std::ranges::find(plain, name, &decltype(plain)::value_type::first);
  return found == plain.end() ? "" : std::string(found->second);
}

constexpr std::string_view constant_prefix = "CONSTANTS.c";

// Tracing saves the number in `x / 255.0` as a tensor, whose type would then widen the result's.
void restore_number(Tracer& tracer, std::string_view name, const Expression& call, Values& operands) {
  constexpr auto arithmetic = std::to_array<std::string_view>(
      {"aten::add", "aten::sub", "aten::mul", "aten::div", "aten::floor_divide"});
  if (!std::ranges::contains(arithmetic, name) || operands.size() < 2) return;
  for (const int side : {1, 0}) {
    const Expression& source = call.operands[1 + side];
    Value& operand = operands[side];
    if (source.kind != Kind::global || !source.name.starts_with(constant_prefix) ||
        operand.tensor_or_pairs() == nullptr || operands[1 - side].tensor_or_pairs() == nullptr)
      continue;
    const auto [real, imaginary] = read_complex(tracer, operand);
    if (real->rank() > 0 || (real->type != DataType::fp64 && real->type != DataType::int64)) continue;
    operand = imaginary ? complex_number(tracer.known_real(real, "a constant"),
                                         tracer.known_real(imaginary, "a constant"))
                        : tracer.number(real);
    return;
  }
}

// Two operators have changed their meaning for integers, and an old file keeps the old one.
void upgrade(int version, std::string_view name, Arguments& arguments) {
  const auto is_integral = [](const Value& value) {
    return value.is<Tensor>() ? !is_float(value.as<Tensor>()->type()) : value.type_name() != "float";
  };
  if (version < 4 && (name == "aten::div" || name == "aten::div_") && arguments.keywords.empty() &&
      std::ranges::all_of(arguments.positional, is_integral) &&
      std::ranges::any_of(arguments.positional, &Value::is<Tensor>))
    arguments.keywords.emplace_back("rounding_mode", std::string("trunc"));
  if (version < 5 && name == "aten::full") {
    std::erase_if(arguments.keywords, [](const auto& keyword) { return keyword.second.template is<None>(); });
    if (!std::ranges::contains(arguments.keywords, "dtype", &std::pair<std::string, Value>::first))
      arguments.keywords.emplace_back("dtype", to_scalar_type(DataType::fp32));
  }
}

// TorchScript prints the implicit conversion of a tensor to a number as an annotation.
Value annotate(Machine& machine, const Annotation& type, const Value& value) {
  using enum Annotation::Kind;
  if (!value.is<Tensor>() || (type.kind() != integer && type.kind() != real && type.kind() != number))
    return value;
  return machine.apply(type.kind() == integer ? "aten::Int"
                       : type.kind() == real  ? "aten::Float"
                                              : "aten::ScalarImplicit",
                       {value});
}

// A vector that may be long stays packed.
Value to_list(Machine& machine, const Tensor& tensor) {
  constexpr std::int64_t longest_unpacked = 64;
  if (tensor.rank() != 1 ||
      (tensor.shape()[0].is_constant() && tensor.shape()[0].value() <= longest_unpacked))
    return call_named(machine, "prim::tolist", {{tensor}});
  const DataType type = is_float(tensor.type())     ? DataType::fp64
                        : is_integer(tensor.type()) ? DataType::int64
                                                    : tensor.type();
  const Edge elements = cast(machine.tracer.read(tensor), type);
  const Edge no_axes = ops::Sequence(*elements->graph, type, {number_like(elements, 0)}).shapes();
  const ops::Sequence items(elements, broadcast(no_axes, {elements->shape[0], no_axes->shape[1]}), {Shape()});
  return machine.keep(List({make_object<PackedItems>(items, true)}));
}

}  // namespace

void Interpreter::mark_position(const void* place, const Frame& frame) {
  machine_.position = hash_combine(frame.position, reinterpret_cast<std::uintptr_t>(place));
}

Value Interpreter::evaluate_constant(const Expression& expression) {
  Frame frame{};
  return evaluate(expression, frame);
}

Value Interpreter::evaluate(const Expression& expression, Frame& frame) {
  const Nesting level = machine_.nest();
  Value value = dispatch(expression, frame);
  machine_.spend_on(value);
  machine_.aliases.check(value);
  return value;
}

Values Interpreter::evaluate_each(std::span<const Expression> expressions, Frame& frame) {
  Values values;
  values.reserve(expressions.size());
  for (const Expression& expression : expressions) values.push_back(evaluate(expression, frame));
  return values;
}

Value Interpreter::dispatch(const Expression& expression, Frame& frame) {
  switch (expression.kind) {
    case Kind::literal: return expression.literal;
    case Kind::variable:
      expect(!is_unassigned(frame[expression.slot]), "{} is read before it is assigned", expression.name);
      return frame[expression.slot];
    case Kind::global: return global(expression.name);
    case Kind::attribute: return attribute(evaluate(expression.operands.front(), frame), expression.name);
    case Kind::call: return evaluate_call(expression, frame);
    case Kind::subscript:
    case Kind::slice: return subscript(expression, frame);
    case Kind::tuple: return Tuple{evaluate_each(expression.operands, frame)};
    case Kind::list: return machine_.keep(List(evaluate_each(expression.operands, frame)));
    case Kind::dict: return make_dict(expression, frame);
  }
  return {};
}

// ---- Names

Value Interpreter::global(const std::string& name) {
  if (name.starts_with(constant_prefix)) {
    std::size_t index = constants.size();
    std::from_chars(name.data() + constant_prefix.size(), name.data() + name.size(), index);
    expect(index < constants.size(), "there is no {}", name);
    return constants[index];
  }
  if (const Function* function = file_.find_function(name)) return make_object<FunctionReference>(*function);
  const std::string class_name = name.substr(0, name.rfind('.'));
  const std::string member = name.substr(name.rfind('.') + 1);
  const Class* owner = file_.find_class(class_name);
  const Function* method = owner != nullptr ? owner->find_method(member) : nullptr;
  if (method != nullptr) return make_object<FunctionReference>(*method);
  expect(owner != nullptr && owner->constants.contains(member), "{} is not defined", name);
  return enumerator(class_name, member);
}

Value Interpreter::enumerator(const std::string& class_name, const std::string& name) {
  const Value value = evaluate_constant(file_.find_class(class_name)->constants.at(name));
  return machine_.keep(
      make_object<Instance>(class_name, Dict({{std::string("name"), name}, {std::string("value"), value}})));
}

Value Interpreter::attribute(const Value& object, const std::string& name) {
  const auto* instance = object_as<Instance>(object);
  const Value* found = instance != nullptr ? instance->find(name) : nullptr;
  expect(found != nullptr, "{} has no attribute \"{}\"", object.type_name(), name);
  return *found;
}

// ---- Containers

Value Interpreter::subscript(const Expression& expression, Frame& frame) {
  const Values operands = evaluate_each(expression.operands, frame);
  mark_position(&expression, frame);
  // A ModuleList or a ModuleDict has its items as attributes.
  if (const auto* modules = object_as<Instance>(operands[0])) {
    const Operands in(machine_, operands);
    if (!in[1].is_number()) return attribute(in[0], in.text(1));
    const std::int64_t position = in.integer(1);
    const std::int64_t count = position < 0 ? machine_.integer(call_method(in[0], "__len__", {})) : 0;
    const Value* found = modules->find(std::to_string(position + count));
    if (found == nullptr) raise("IndexError", "module index out of range");
    return *found;
  }
  return call_named(machine_, expression.kind == Kind::slice ? "aten::slice" : "aten::__getitem__",
                    {operands});
}

Value Interpreter::make_dict(const Expression& expression, Frame& frame) {
  const Values parts = evaluate_each(expression.operands, frame);
  const Value dict = machine_.keep(Dict());
  for (std::size_t i = 0; i < parts.size(); i += 2) {
    mark_position(&expression.operands[i].slot, frame);
    call_named(machine_, "aten::_set_item", {{dict, parts[i], parts[i + 1]}});
  }
  return dict;
}

// ---- Calls

Arguments Interpreter::evaluate_arguments(const Expression& call, Frame& frame) {
  const std::span<const Expression> all = std::span(call.operands).subspan(1);
  Arguments arguments{evaluate_each(all.first(all.size() - call.keywords.size()), frame)};
  for (const Expression& argument : all.last(call.keywords.size()))
    arguments.keywords.emplace_back(call.keywords[arguments.keywords.size()], evaluate(argument, frame));
  mark_position(&call, frame);
  return arguments;
}

Value Interpreter::evaluate_call(const Expression& call, Frame& frame) {
  const Expression& callee = call.operands.front();
  if (callee.kind == Kind::attribute) {
    const Value object = evaluate(callee.operands.front(), frame);
    Arguments arguments = evaluate_arguments(call, frame);
    if (object.is<Tensor>() && callee.name == "tolist") return to_list(machine_, *object.as<Tensor>());
    return call_method(object, callee.name, std::move(arguments));
  }
  if (callee.kind == Kind::global) {
    if (const std::string name = operator_name(callee.name); !name.empty())
      return call_operator(name, call, frame);
    if (std::optional<Value> value = special_form(call, frame)) return *std::move(value);
  }
  const Value function = evaluate(callee, frame);
  expect(object_as<FunctionReference>(function) != nullptr, "{} cannot be called", function.type_name());
  return this->call(object_as<FunctionReference>(function)->function, evaluate_arguments(call, frame));
}

// Calls that take a type, or make one.
std::optional<Value> Interpreter::special_form(const Expression& call, Frame& frame) {
  const std::string& name = call.operands.front().name;
  const auto operand = [&](std::size_t index) -> const Expression& {
    expect(index < call.operands.size(), "{} lacks an argument", name);
    return call.operands[index];
  };
  if (name == "uninitialized") return make_object<Uninitialized>();
  if (name == "unchecked_cast") return evaluate(operand(2), frame);
  if (name == "annotate") return annotate(machine_, operand(1), evaluate(operand(2), frame));
  if (name == "isinstance") {
    const Value value = evaluate(operand(1), frame);
    return object_as<Unknown>(value) != nullptr ? value : is_instance(value, operand(2));
  }
  if (name == "getattr") {
    const Values values = evaluate_arguments(call, frame).positional;
    return attribute(Operands(machine_, values)[0], Operands(machine_, values).text(1));
  }
  if (name.ends_with(".__new__")) return machine_.keep(make_object<Instance>(operand(1).name));
  const Class* named_tuple = file_.find_class(name);
  if (named_tuple == nullptr) return std::nullopt;
  return Tuple{evaluate_arguments(call, frame).positional};
}

Value Interpreter::call_operator(const std::string& name, const Expression& call, Frame& frame) {
  // In a region it is only an error, after which the host finds out whether the run goes there.
  if (!is_defined(name) && frame.source != nullptr &&
      (machine_.may_ask() || machine_.means.answers == nullptr)) {
    machine_.means.answers = nullptr;
    if (!missing_.contains(name)) missing_[name] = file_.describe(*frame.source, call.offset);
  }
  Arguments arguments = evaluate_arguments(call, frame);
  if (missing_.contains(name) || std::ranges::any_of(arguments.positional, object_as<Unknown>))
    return make_object<Unknown>();
  upgrade(file_.version(), name, arguments);
  restore_number(machine_.tracer, name, call, arguments.positional);
  return call_named(machine_, name, std::move(arguments));
}

}  // namespace stoker::torch::script
