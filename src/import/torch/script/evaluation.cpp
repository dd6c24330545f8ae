#include "import/torch/script/evaluation.h"

#include <algorithm>

#include "base/hash.h"
#include "base/overloaded.h"

namespace stoker::torch::script {
namespace {

// Code often assigns an attribute what it held, after a move to a device that does nothing.
bool is_copy_of(Machine& machine, const Value& original, const Value& value) {
  machine.spend(1);
  const Nesting level = machine.nest();
  machine.aliases.check(value);
  if (are_identical(original, value)) return true;
  if (original.type_name() != value.type_name()) return false;
  if (value.is<Tensor>()) return machine.tracer.edge_of(original) == machine.tracer.edge_of(value);
  return has_parts(value) && std::ranges::equal(parts_of(original), parts_of(value),
                                                std::bind_front(is_copy_of, std::ref(machine)));
}

}  // namespace

// ---- The file's values

Values Evaluation::load_each(const Pickle& pickle, const Pickle::Ids& ids, Loaded& loaded) {
  Values values;
  for (const Pickle::Id id : ids) machine_.spend_on(values.emplace_back(load(pickle, id, loaded)));
  return values;
}

Value Evaluation::load(const Pickle& pickle, Pickle::Id id, Loaded& loaded) {
  if (loaded[id]) return *loaded[id];
  const Nesting level = machine_.nest();
  // It is noted before its parts, which may lead back to it.
  const auto start = [&](Value empty) -> const Value& {
    return loaded[id].emplace(machine_.keep(std::move(empty)));
  };
  const auto fill = [&](const Value& whole, const Pickle::Ids& parts) {
    set_parts(whole, load_each(pickle, parts, loaded));
    return whole;
  };
  return std::visit(
      Overloaded{
          [](const std::monostate&) { return Value(); },
          [](const Pickle::Device&) -> Value { return AnyDevice(); },
          [&](const Pickle::Tuple& tuple) -> Value { return Tuple{load_each(pickle, tuple.items, loaded)}; },
          [&](const Pickle::List& list) { return fill(start(List()), list.items); },
          [&](const Pickle::Dict& dict) { return fill(start(Dict()), dict.items); },
          [&](const Pickle::Tensor& stored) {
            const Edge edge = to_constant(machine_.tracer.root(), *stored);
            const Tensor tensor(edge, {stored->strides.begin(), stored->strides.end()});
            return start(stored->holds_pairs ? ComplexTensor{tensor} : Value(tensor));
          },
          [&](const Pickle::Instance& instance) {
            const Value& object = start(make_object<Instance>(instance.class_name));
            if (instance.state) restore(object, load(pickle, *instance.state, loaded));
            return object;
          },
          [&](const Pickle::Enumerator& member) {
            return find_enumerator(member.class_name, load(pickle, member.value, loaded));
          },
          []<class Plain>(const Plain& plain) -> Value {
            if constexpr (std::is_class_v<Plain> && !std::is_same_v<Plain, std::string>) {
              fail(ErrorCode::unsupported, "an attribute is a type or a bare storage");
            } else {
              return plain;
            }
          }},
      pickle.nodes[id]);
}

Value Evaluation::load(const Pickle& pickle) {
  Loaded loaded(pickle.nodes.size());
  return load(pickle, pickle.root, loaded);
}

void Evaluation::restore(const Value& object, const Value& state) {
  // A class that PyTorch defines in C++ has no code here. The operators that take it are reported instead.
  const Class* code = file_.find_class(object.type_name());
  if (code == nullptr) return;
  if (code->find_method("__setstate__") != nullptr) {
    interpreter_.call_method(object, "__setstate__", {{state}});
    return;
  }
  expect(state.is<Dict>(), "an object's attributes are not a dict");
  for (const auto& [name, value] : *state.as<Dict>()->items) {
    expect(name.is<std::string>(), "an attribute's name is not a string");
    machine_.spend_on(value);
  }
  set_parts(object, parts_of(state));
}

Value Evaluation::find_enumerator(const std::string& class_name, const Value& value) {
  const Class* code = file_.find_class(class_name);
  expect(code != nullptr, "{} is not defined", class_name);
  for (const auto& [name, expression] : code->constants) {
    if (are_identical(interpreter_.evaluate_constant(expression), value))
      return interpreter_.enumerator(class_name, name);
  }
  fail(ErrorCode::invalid_model, "an attribute is no member of {}", class_name);
}

// ---- The call

void Evaluation::find_attributes(const Instance& module, const std::string& path) {
  const Nesting level = machine_.nest();
  if (!interpreter_.paths.emplace(&module, path).second) return;
  for (const auto& [key, value] : *module.attributes.items) {
    const std::string& name = *key.as<std::string>();
    const std::string inner = path.empty() ? name : fmt::format("{}.{}", path, name);
    machine_.spend_on(inner);
    const auto* instance = object_as<Instance>(value);
    const Class* code = instance != nullptr ? file_.find_class(instance->class_name) : nullptr;
    if (code != nullptr && code->base == "Module") {
      find_attributes(*instance, inner);
    } else {
      attributes_.emplace(inner, Attribute{&module, name});
    }
  }
}

// The code calls the hooks of submodules, but not those of the model itself.
Value Evaluation::call_with_hooks(const Value& self, std::string_view method, const NamedValues& arguments) {
  const Class& code = *file_.find_class(self.type_name());
  const auto hooks = [&](std::string_view kind) {
    const auto found = code.constants.find(kind);
    return method == "forward" && found != code.constants.end() ? std::span(found->second.operands)
                                                                : std::span<const Expression>();
  };
  const auto call_hook = [&](const Expression& name, Values operands) {
    expect(name.literal.is<std::string>(), "a hook has no name");
    machine_.position = reinterpret_cast<std::uintptr_t>(&name);
    return interpreter_.call_method(self, *name.literal.as<std::string>(), {std::move(operands)});
  };
  Values inputs = interpreter_.arrange(*code.find_method(method), {{self}, arguments});
  inputs.erase(inputs.begin());
  for (const Expression& hook : hooks("__forward_pre_hooks__")) {
    const Value replaced = call_hook(hook, {Tuple{inputs}});
    if (!replaced.is<None>()) inputs = replaced.is<Tuple>() ? *replaced.items() : Values{replaced};
  }
  machine_.position = 0;
  Value result = interpreter_.call_method(self, method, {inputs});
  for (const Expression& hook : hooks("__forward_hooks__")) {
    if (Value replaced = call_hook(hook, {Tuple{inputs}, result}); !replaced.is<None>())
      result = std::move(replaced);
  }
  return result;
}

Outcome Evaluation::watch(const std::function<Value()>& call) {
  std::vector<std::pair<Value, Snapshot>> before;
  for (const auto& [path, attribute] : attributes_) {
    const Value& value = *attribute.owner->find(attribute.name);
    before.emplace_back(value, Snapshot(machine_, {value}));
  }
  const Value result = call();
  interpreter_.report_missing_operators();
  machine_.position = 0;
  Outcome outcome{machine_.settle_text(result)};
  for (std::size_t i = 0; const auto& [path, attribute] : attributes_) {
    const auto& [original, contents] = before[i++];
    const Value& value = *attribute.owner->find(attribute.name);
    machine_.position = hash_bytes(std::as_bytes(std::span(path)));
    if (contents.has_changed() || !is_copy_of(machine_, original, value))
      outcome.changes.emplace_back(path, machine_.settle_text(value));
  }
  return outcome;
}

Outcome Evaluation::call_module(std::string_view method, const NamedValues& arguments, const Revise& revise) {
  interpreter_.constants = parts_of(load(file_.constants()));
  const Value self = load(file_.data());
  find_attributes(*object_as<Instance>(self), "");
  for (const auto& [path, attribute] : attributes_)
    *attribute.owner->find(attribute.name) = revise(path, *attribute.owner->find(attribute.name));
  return watch([&] { return call_with_hooks(self, method, arguments); });
}

Outcome Evaluation::call_object(std::string_view class_name, const NamedValues& attributes,
                                std::string_view method, const NamedValues& arguments) {
  interpreter_.constants = parts_of(load(file_.constants()));
  const Value self = machine_.keep(
      make_object<Instance>(std::string(class_name), Dict({attributes.begin(), attributes.end()})));
  find_attributes(*object_as<Instance>(self), "");
  return watch([&] { return interpreter_.call_method(self, method, {{}, arguments}); });
}

}  // namespace stoker::torch::script
