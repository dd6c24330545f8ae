#include "import/onnx/call.h"

#include <fmt/format.h>

#include <algorithm>

#include "import/onnx/import.h"
#include "import/onnx/tensor.h"
#include "ops/known.h"

namespace stoker::onnx {
namespace {

template <class Value>
Value single(const std::vector<Value>& list, std::string_view name, std::string_view kind) {
  expect(list.size() == 1, "attribute \"{}\" must be {}", name, kind);
  return list.front();
}

}  // namespace

Edge Call::optional_input(int index) const {
  if (index >= std::ssize(inputs_) || std::holds_alternative<std::monostate>(inputs_[index])) return {};
  expect(std::holds_alternative<Edge>(inputs_[index]), "input {} must be a tensor", index);
  return std::get<Edge>(inputs_[index]);
}

bool Call::follows_onnxruntime() const {
  const std::string_view producer = scope_.model().producer;
  // The second is ONNX Runtime's quantizer.
  return producer == "pytorch" || producer == "onnx.quantize" || producer.starts_with("onnxruntime");
}

Edge Call::input(int index) const {
  const Edge x = optional_input(index);
  expect(static_cast<bool>(x), "input {} is missing", index);
  return x;
}

Edge Call::optional_scalar(int index) const {
  const Edge x = optional_input(index);
  return x && x->elements() != 0 ? reshape(x, {}) : Edge();
}

Edges Call::inputs() const {
  Edges edges{input(0)};
  while (edges.size() < inputs_.size()) edges.push_back(input(static_cast<int>(edges.size())));
  return edges;
}

const ops::Sequence& Call::sequence(int index) const {
  expect(index < std::ssize(inputs_) && std::holds_alternative<ops::Sequence>(inputs_[index]),
         "input {} must be a sequence", index);
  return std::get<ops::Sequence>(inputs_[index]);
}

Integers Call::known_integers(int index) const {
  if (input(index)->elements() == 0) return {};
  std::optional<Integers> known = ops::known_integers(input(index));
  if (!known) fail_unknown(input(index), fmt::format("\"{}\"", node_.inputs[index]));
  return *std::move(known);
}

std::int64_t Call::known_integer(int index) const {
  const Integers known = known_integers(index);
  expect(known.size() == 1, "input {} must have one element", index);
  return known.front();
}

bool Call::assume(const Dim& condition) const { return ops::assume(graph(), condition); }

void Call::fail_unknown(Edge x, std::string_view what) const {
  const std::string problem =
      fmt::format("{} decides the graph's structure, so it must be known at build time", what);
  std::vector<std::string> names = scope_.inputs_behind({x});
  if (names.empty())
    fail(ErrorCode::unsupported, "{}, but it depends on data or on a dynamic dimension", problem);
  throw NeedsValues(fmt::format("{}, but it depends on input \"{}\"; make that a constant, or use a Module",
                                problem, fmt::join(names, "\", \"")),
                    names);
}

std::optional<Integers> Call::input_or_attribute(int index, std::string_view name) const {
  if (optional_input(index)) return known_integers(index);
  return has(name) ? std::optional(integers(name)) : std::nullopt;
}

std::optional<Dims> Call::sizes(int index, std::string_view name) const {
  if (optional_input(index)) return ops::sizes_from(input(index));
  if (!has(name)) return std::nullopt;
  const Integers list = integers(name);
  return Dims(list.begin(), list.end());
}

Dims Call::required_sizes(int index, std::string_view name) const {
  std::optional<Dims> given = sizes(index, name);
  expect(given.has_value(), "\"{}\" is missing", name);
  return *std::move(given);
}

const proto::Attribute& Call::attribute(std::string_view name) const {
  const proto::Attribute* found = scope_.attribute(node_, name);
  expect(found != nullptr, "attribute \"{}\" is missing", name);
  return *found;
}

std::int64_t Call::integer(std::string_view name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : single(attribute(name).integers, name, "an integer");
}

double Call::real(std::string_view name, std::optional<double> otherwise) const {
  return otherwise && !has(name) ? *otherwise : single(attribute(name).reals, name, "a float");
}

std::string_view Call::text(std::string_view name, std::optional<std::string_view> otherwise) const {
  return otherwise && !has(name) ? *otherwise : single(attribute(name).texts, name, "a string");
}

DataType Call::type(std::string_view name, std::optional<DataType> otherwise) const {
  return otherwise && integer(name, 0) == 0 ? *otherwise : element_type(integer(name));
}

Integers Call::integers(std::string_view name, const Integers& otherwise) const {
  return has(name) ? attribute(name).integers : otherwise;
}

Integers Call::integers(std::string_view name, std::size_t count, std::int64_t otherwise) const {
  Integers list = integers(name);
  expect(list.empty() || list.size() == count, "attribute \"{}\" has {} values, not {}", name, list.size(),
         count);
  list.resize(count, otherwise);
  return list;
}

std::vector<double> Call::reals(std::string_view name) const {
  return has(name) ? attribute(name).reals : std::vector<double>();
}

proto::Names Call::texts(std::string_view name) const {
  return has(name) ? attribute(name).texts : proto::Names();
}

Edge Call::tensor(std::string_view name) const {
  expect(attribute(name).tensor != nullptr, "attribute \"{}\" must be a tensor", name);
  return to_constant(graph(), *attribute(name).tensor);
}

const proto::Graph& Call::subgraph(std::string_view name) const {
  expect(attribute(name).graph != nullptr, "attribute \"{}\" must be a graph", name);
  return *attribute(name).graph;
}

std::size_t Call::find_spelling(std::string_view name, const proto::Names& spellings) const {
  const std::string_view given = text(name, "");
  const auto found = given.empty() ? spellings.begin() : std::ranges::find(spellings, given);
  expect(found != spellings.end(), "{} \"{}\" is not one of {}", name, given, fmt::join(spellings, ", "));
  return found - spellings.begin();
}

}  // namespace stoker::onnx
