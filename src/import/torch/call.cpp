#include "import/torch/call.h"

#include <algorithm>
#include <array>

#include "import/torch/types.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/narrow.h"

namespace stoker::torch {
namespace {

int category_of(DataType type) { return type == DataType::boolean ? 0 : is_integer(type) ? 1 : 2; }

std::span<const Value> listed(const Value& value) {
  if (value.is<None>()) return {};
  return value.items() != nullptr ? std::span(*value.items()) : std::span(&value, 1);
}

}  // namespace

DataType result_type(std::span<const Value> values) {
  // Tensors with axes outrank those without, which outrank numbers. A lower rank counts only where it is of a
  // higher category.
  std::array<std::optional<DataType>, 3> ranks;
  for (const Value& value : values) {
    if (value.is<None>()) continue;
    const auto* tensor = value.as<Tensor>();
    DataType type = tensor != nullptr ? tensor->type() : type_of_number(value);
    if (tensor == nullptr && is_float(type)) type = DataType::fp32;
    std::optional<DataType>& rank = ranks.at(tensor == nullptr ? 2 : tensor->rank() == 0 ? 1 : 0);
    rank = promote_types(rank.value_or(type), type);
  }
  DataType result = DataType::boolean;
  for (const std::optional<DataType>& type : ranks) {
    if (type && category_of(*type) > category_of(result)) result = *type;
  }
  return result;
}

Call Call::with(Name name, const Value& other) const {
  Bound arguments = arguments_;
  arguments.emplace(arguments.begin(), name, &other);
  return {tracer_, name_, std::move(arguments)};
}

const Value& Call::value(Name name) const {
  static const Value none;
  const auto found = std::ranges::find(arguments_, name, &Bound::value_type::first);
  return found == arguments_.end() ? none : *found->second;
}

const Value& Call::required(Name name) const {
  expect(has(name), "argument \"{}\" is missing", name);
  return value(name);
}

const Values& Call::items(Name name) const {
  const Values* items = required(name).items();
  if (items == nullptr)
    fail(ErrorCode::invalid_model, "\"{}\" must be a list, not {}", name, value(name).type_name());
  return *items;
}

const Tensor& Call::tensor(Name name) const {
  const auto* tensor = required(name).as<Tensor>();
  value(name).refuse_special_tensor();
  if (tensor == nullptr)
    fail(ErrorCode::invalid_model, "\"{}\" must be a tensor, not {}", name, value(name).type_name());
  return *tensor;
}

Edge Call::edge(Name name) const { return tracer_.edge_of(required(name)); }

Edges Call::edges(Name name) const {
  Edges edges;
  for (const Value& item : items(name)) edges.push_back(tracer_.edge_of(item));
  return edges;
}

Edge Call::as_type(const Value& given, DataType type) const {
  if (!is_narrow(type)) {
    if (const auto* real = given.as<double>(); real != nullptr && is_float(type))
      return number(graph(), type, *real);
    if (const auto* dim = given.as<Dim>(); dim != nullptr && dim->is_constant())
      return ir::integer(graph(), type, dim->value());
  }
  const Edge x = tracer_.edge_of(given);
  if (is_narrow(x->type) || is_narrow(type)) return ops::convert(x, type, {.saturate = false});
  return ops::cast_sizes(x, type);
}

DataType Call::result_type(std::initializer_list<Name> names) const {
  Values values;
  for (const Name name : names) values.push_back(value(name));
  return torch::result_type(values);
}

Dim Call::dim(Name name, const std::optional<Dim>& otherwise) const {
  return otherwise && !has(name) ? *otherwise : tracer_.dim_of(required(name));
}

Dims Call::dims(Name name) const {
  Dims dims;
  for (const Value& item : listed(required(name))) dims.push_back(tracer_.dim_of(item));
  return dims;
}

Dims Call::extents(Name name) const {
  Dims extents = dims(name);
  for (Dim& extent : extents) {
    require(graph(), less_equal(0, extent), "a size is negative");
    extent = max(extent, 0);
  }
  return extents;
}

std::int64_t Call::integer(Name name, std::optional<std::int64_t> otherwise) const {
  return otherwise && !has(name) ? *otherwise : tracer_.known_integer(required(name), name);
}

double Call::real(Name name, std::optional<double> otherwise) const {
  return otherwise && !has(name) ? *otherwise : tracer_.known_real(required(name), name);
}

std::string_view Call::text(Name name, std::string_view otherwise) const {
  if (!has(name)) return otherwise;
  expect(value(name).is<std::string>(), "\"{}\" must be a string", name);
  return *value(name).as<std::string>();
}

Integers Call::integers(Name name) const {
  Integers integers;
  for (const Value& item : listed(value(name))) integers.push_back(tracer_.known_integer(item, name));
  return integers;
}

Integers Call::integers(Name name, int count, std::int64_t otherwise) const {
  Integers given = integers(name);
  if (given.size() <= 1)
    given.assign(std::max(count, 0), given.empty() ? otherwise : std::int64_t{given.front()});
  expect(std::ssize(given) == count, "\"{}\" has {} entries, not {}", name, given.size(), count);
  return given;
}

int Call::axis(Name name, std::optional<std::int64_t> otherwise) const {
  return ir::normalize_axis(integer(name, otherwise), std::max(tensor().rank(), 1));
}

Axes Call::axes(Name name) const {
  const Axes axes = ops::normalize_axes(integers(name), std::max(tensor().rank(), 1));
  return tensor().rank() == 0 ? Axes() : axes;
}

DataType Call::type(DataType otherwise) const {
  return has("dtype") ? from_scalar_type(integer("dtype")) : otherwise;
}

}  // namespace stoker::torch
