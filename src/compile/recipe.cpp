#include "compile/recipe.h"

#include <algorithm>

#include "base/data_type.h"
#include "base/overloaded.h"

namespace stoker::compile {
namespace {

using Kind = Value::Kind;

Value of_kind(const Tensor& tensor, Kind kind) {
  return kind == Kind::tensor ? tensor : number_in(tensor, kind);
}

Value unpack_sequence(const Tensor& data, const Tensor& shapes, Kind kind) {
  const auto owner = std::make_shared<Tensor>(data);
  const std::vector<std::int64_t> rows = shapes.to_vector<std::int64_t>();
  const std::int64_t width = shapes.shape().at(1);
  auto* next = static_cast<std::byte*>(data.data());
  Values items;
  for (auto row = rows.begin(); row != rows.end(); row += width) {
    const Shape shape(row, std::find(row, row + width, -1));
    const Tensor item = Tensor::borrow(next, data.type(), shape, data.device(), {}, owner);
    items.push_back(of_kind(item, kind));
    next += item.bytes();
  }
  return Value::list(std::move(items));
}

Value make_whole(const Recipe::Whole& whole, const NamedTensors& outputs) {
  Values parts;
  parts.reserve(whole.parts.size());
  for (const Recipe& part : whole.parts) parts.push_back(make_value(part, outputs));
  if (whole.kind == Kind::tuple) return Value::tuple(std::move(parts));
  if (whole.kind == Kind::list) return Value::list(std::move(parts));
  if (whole.kind == Kind::dict) {
    Value::Entries entries;
    for (const Value& key : whole.keys) entries.emplace_back(key, parts[entries.size()]);
    return Value::dict(std::move(entries));
  }
  NamedValues attributes;
  for (const Value& name : whole.keys) attributes.emplace_back(name.as_string(), parts[attributes.size()]);
  return Value::object(whole.class_name, std::move(attributes));
}

}  // namespace

Kind kind_of_number(DataType type) {
  return type == DataType::boolean ? Kind::boolean : is_float(type) ? Kind::real : Kind::integer;
}

Value number_in(const Tensor& tensor, Kind kind) {
  const Tensor host = tensor.to(cpu());
  const auto* element = static_cast<const std::byte*>(host.data());
  if (kind == Kind::integer) return read_element<std::int64_t>(host.type(), element);
  const auto number = read_element<double>(host.type(), element);
  return kind == Kind::real ? Value(number) : Value(number != 0);
}

Value make_value(const Recipe& recipe, const NamedTensors& outputs) {
  return std::visit(
      Overloaded{
          [](const Value& known) { return known; },
          [&](const Recipe::Output& output) { return of_kind(outputs[output.index].second, output.kind); },
          [&](const Recipe::Sequence& list) {
            return unpack_sequence(outputs[list.index].second, outputs[list.index + 1].second, list.kind);
          },
          [&](const Recipe::Whole& whole) { return make_whole(whole, outputs); }},
      recipe.source);
}

}  // namespace stoker::compile
