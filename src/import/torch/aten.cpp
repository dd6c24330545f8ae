// Finds a call's operator and overload, and adds the forms that write in place.

#include "import/torch/aten.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/overloaded.h"
#include "import/torch/complex.h"
#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "import/torch/types.h"

namespace stoker::torch {
namespace {

std::vector<std::string_view> split(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + separator.size();
  }
  return parts;
}

struct Parameter {
  std::string_view name, kind;
  bool is_positional;

  bool takes(const Value& value) const {
    if (kind == "number") return value.is_number();
    if (kind == "complex")
      return value.items() != nullptr ? std::ranges::any_of(*value.items(), is_complex) : is_complex(value);
    if (kind == "complex_type") {
      const auto* code = value.as<Dim>();
      return code != nullptr && code->is_constant() && find_part_type(code->value());
    }
    return kind.empty() || kind == "any" || value.type_name() == kind;
  }
};

struct Overload {
  const Operator* entry;
  bool keeps_layout;
  std::vector<Parameter> parameters;
};

std::vector<Parameter> parse_parameters(std::string_view signature) {
  std::vector<Parameter> parameters;
  bool is_positional = true;
  for (const std::string_view word : split(signature, " ")) {
    const std::vector<std::string_view> parts = split(word, ":");
    is_positional &= word != "*";
    if (word != "*" && !word.empty())
      parameters.push_back({parts.front(), parts.size() > 1 ? parts.back() : "", is_positional});
  }
  return parameters;
}

const std::vector<Overload>* find_overloads(std::string_view name) {
  static const auto index = [] {
    std::map<std::string, std::vector<Overload>, std::less<>> all;
    for (const Family& family : families()) {
      for (const Operator& entry : family.operators) {
        for (const std::string& each : names_of(entry)) {
          for (const std::string_view signature : split(entry.signatures, " | "))
            all[each].push_back({&entry, family.keeps_layout, parse_parameters(signature)});
        }
      }
    }
    return all;
  }();
  const auto found = index.find(name);
  return found == index.end() ? nullptr : &found->second;
}

// "aten::add" for "aten::add_", and "aten::__and__" for "aten::__iand__".
std::string functional_name(std::string_view name) {
  constexpr std::string_view augmented = "aten::__i";
  if (name.starts_with(augmented)) return fmt::format("aten::__{}", name.substr(augmented.size()));
  return std::string(name.ends_with('_') ? name.substr(0, name.size() - 1) : name);
}

// Those of "aten::view" for "aten::view_copy", or null.
const std::vector<Overload>* find_copied(std::string_view name) {
  constexpr std::string_view suffix = "_copy";
  return name.ends_with(suffix) ? find_overloads(name.substr(0, name.size() - suffix.size())) : nullptr;
}

// These say where and how a result is kept, which is the compiler's choice.
bool is_ignored(std::string_view keyword) {
  constexpr auto ignored = std::to_array<std::string_view>(
      {"device", "layout", "memory_format", "non_blocking", "out", "pin_memory", "requires_grad"});
  return std::ranges::contains(ignored, keyword);
}

std::optional<Call::Bound> bind_to(const std::vector<Parameter>& parameters, const Arguments& arguments) {
  if (arguments.positional.size() > parameters.size()) return std::nullopt;
  Call::Bound bound;
  auto rest = parameters.begin();
  for (const Value& value : arguments.positional) {
    if (!rest->is_positional || !rest->takes(value)) return std::nullopt;
    bound.emplace_back(rest++->name, &value);
  }
  for (const auto& [keyword, value] : arguments.keywords) {
    const auto parameter = std::ranges::find(rest, parameters.end(), keyword, &Parameter::name);
    if (parameter == parameters.end() && is_ignored(keyword)) continue;
    if (parameter == parameters.end() || !parameter->takes(value)) return std::nullopt;
    bound.emplace_back(parameter->name, &value);
  }
  const auto is_missing = [&](const Parameter& parameter) {
    return !parameter.kind.empty() &&
           !std::ranges::contains(bound, parameter.name, &Call::Bound::value_type::first);
  };
  return std::ranges::any_of(parameters, is_missing) ? std::nullopt : std::optional(bound);
}

Value apply(Tracer& tracer, std::string_view name, const std::vector<Overload>& overloads,
            const Arguments& arguments) {
  for (const Overload& overload : overloads) {
    std::optional<Call::Bound> bound = bind_to(overload.parameters, arguments);
    if (!bound) continue;
    Call call(tracer, name, *std::move(bound));
    return std::visit(Overloaded{[&](Value (*function)(Call&)) { return function(call); },
                                 [&](Edge (*function)(Call&)) -> Value {
                                   const Edge result = function(call);
                                   if (!overload.keeps_layout) return Tensor(result);
                                   return laid_out(result, order_like(arguments.positional, result->rank()));
                                 },
                                 [&](Edges (*function)(Call&)) -> Value {
                                   const Edges results = function(call);
                                   return Tuple{{results.begin(), results.end()}};
                                 }},
                      overload.entry->function);
  }
  std::vector<std::string> given;
  for (const Value& value : arguments.positional) given.push_back(value.type_name());
  for (const auto& [keyword, value] : arguments.keywords)
    given.push_back(fmt::format("{}={}", keyword, value.type_name()));
  fail(ErrorCode::unsupported, "the overload ({}) is not supported", fmt::join(given, ", "));
}

Value store(Tracer& tracer, const Value& destination, const Value& result, bool may_resize) {
  const Tensor *to = destination.tensor_or_pairs(), *from = result.tensor_or_pairs();
  expect(to != nullptr && from != nullptr, "only one tensor can be written in place");
  support_only(is_complex(destination) == is_complex(result), "a write between real and complex tensors");
  if (may_resize && shape::product(to->shape()) != shape::product(from->shape())) {
    to->become(Tensor(cast(tracer.read(*from), to->type())));
  } else if (!may_resize && from->storage() == to->storage()) {
    to->become(*from);
  } else {
    tracer.write(*to, may_resize ? reshape(tracer.read(*from), to->shape()) : tracer.read(*from));
    if (may_resize && to->shape() != from->shape())
      to->become(Tensor(reshape(tracer.read(*to), from->shape())));
  }
  return destination;
}

Value copy_of(Tracer& tracer, const Value& views) {
  if (const auto* view = views.as<ComplexTensor>()) return ComplexTensor{Tensor(tracer.read(view->pairs))};
  if (views.items() == nullptr) return tracer.edge_of(views);
  Values copies;
  for (const Value& view : *views.items()) copies.push_back(copy_of(tracer, view));
  return List(std::move(copies));
}

Value dispatch(Tracer& tracer, std::string_view name, const Arguments& arguments) {
  const auto* own = find_overloads(name);
  if (const auto* overloads = own != nullptr ? own : find_copied(name)) {
    Value result = apply(tracer, name, *overloads, arguments);
    if (own == nullptr) result = copy_of(tracer, result);
    for (const auto& [keyword, value] : arguments.keywords) {
      if (keyword == "out" && !value.is<None>()) return store(tracer, value, result, true);
    }
    return result;
  }
  const std::string functional = functional_name(name);
  const auto* overloads = find_overloads(functional);
  if (overloads == nullptr) fail(ErrorCode::unsupported, "the operator is not supported");
  expect(!arguments.positional.empty(), "there is no tensor to write to");
  return store(tracer, arguments.positional.front(), apply(tracer, functional, *overloads, arguments), false);
}

}  // namespace

std::span<const Family> families() {
  static const auto all = std::to_array<Family>({
      {"Numbers", number_operators()},
      {"Complex tensors", complex_operators()},
      {"Views of complex tensors", complex_view_operators()},
      {"Signals", signal_operators()},
      {"Properties and checks", property_operators()},
      {"Elementwise", elementwise_operators(), true},
      {"Activations", activation_operators(), true},
      {"Creation and conversion", creation_operators()},
      {"Views", view_operators()},
      {"Movement", movement_operators()},
      {"Indexing", indexing_operators()},
      {"Reductions", reduction_operators()},
      {"Sorting and searching", selection_operators()},
      {"Linear algebra", linear_operators()},
      {"Convolution and pooling", convolution_operators(), true},
      {"Normalization", normalization_operators()},
      {"Attention", attention_operators()},
      {"Recurrent layers", recurrent_operators()},
      {"Packed sequences", packed_operators()},
      {"Losses", loss_operators()},
      {"Vision", vision_operators()},
  });
  return all;
}

std::vector<std::string> names_of(const Operator& entry) {
  std::vector<std::string> names;
  for (const std::string_view name : split(entry.names, " "))
    names.push_back(fmt::format("{}{}", name.contains("::") ? "" : "aten::", name));
  return names;
}

bool is_supported(std::string_view name) {
  return find_overloads(name) != nullptr || find_copied(name) != nullptr ||
         find_overloads(functional_name(name)) != nullptr;
}

Value call_operator(Tracer& tracer, std::string_view name, const Arguments& arguments) {
  return with_context([&] { return name; }, [&] { return dispatch(tracer, name, arguments); });
}

}  // namespace stoker::torch
