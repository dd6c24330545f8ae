#include "import/torch/value.h"

namespace stoker::torch {

List::List() : List(Values()) {}
List::List(Values values) : items(std::make_shared<Values>(std::move(values))) {}

Dict::Dict() : Dict(Items()) {}
Dict::Dict(Items pairs) : items(std::make_shared<Items>(std::move(pairs))) {}

const Values* Value::items() const {
  if (const auto* tuple = as<Tuple>()) return &tuple->items;
  return is<List>() ? as<List>()->items.get() : nullptr;
}

std::string Value::type_name() const {
  if (is_number()) {
    const DataType type = type_of_number(*this);
    return type == DataType::boolean ? "bool" : type == DataType::int64 ? "int" : "float";
  }
  if (const auto* object = as<ObjectPtr>()) return (*object)->type_name();
  if (is<Tensor>()) return "Tensor";
  if (is<ComplexTensor>()) return "ComplexTensor";
  if (is<std::string>()) return "str";
  if (is<AnyDevice>()) return "Device";
  if (is<Tuple>()) return "Tuple";
  if (is<List>()) return "List";
  return is<Dict>() ? "Dict" : "NoneType";
}

void Value::refuse_special_tensor() const {
  if (is_special_tensor()) fail(ErrorCode::unsupported, "a {} is not supported here", type_name());
}

DataType type_of_number(const Value& number) {
  number.refuse_special_tensor();
  if (!number.is_number()) fail(ErrorCode::invalid_model, "a number is needed, not {}", number.type_name());
  if (const auto* scalar = number.as<Scalar>()) return scalar->edge->type;
  return number.is<bool>() ? DataType::boolean : number.is<Dim>() ? DataType::int64 : DataType::fp64;
}

}  // namespace stoker::torch
