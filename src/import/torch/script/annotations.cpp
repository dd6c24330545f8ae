#include "import/torch/script/annotations.h"

#include <algorithm>
#include <array>

#include "import/torch/script/objects.h"

namespace stoker::torch::script {
namespace {

using enum Annotation::Kind;

constexpr auto kinds = std::to_array<std::pair<std::string_view, Annotation::Kind>>({
    {"Tensor", tensor},
    {"int", integer},
    {"float", real},
    {"bool", boolean},
    {"number", number},
    {"str", string},
    {"Device", device},
    {"NoneType", none},
    {"Tuple", tuple},
    {"tuple", tuple},
    {"List", list},
    {"list", list},
    {"Dict", dict},
    {"Optional", optional},
    {"Union", either},
});

bool are_instances(const Values& items, const Annotation& type) {
  if (type.kind() == list) return items.empty() || is_instance(items.front(), type.argument(0));
  if (type.arguments().empty()) return true;
  return std::ranges::equal(items, type.arguments(), [](const Value& item, const Expression& each) {
    return is_instance(item, each);
  });
}

}  // namespace

Annotation::Annotation(const Expression& type) : type_(&type) {
  const auto* found = std::ranges::find(kinds, name(), &decltype(kinds)::value_type::first);
  if (found != kinds.end()) kind_ = found->second;
  if (name().starts_with("__torch__.")) kind_ = named;
  if (type.kind == Expression::Kind::tuple) kind_ = either;
}

const std::string& Annotation::name() const {
  return type_->kind == Expression::Kind::subscript ? type_->operands.front().name : type_->name;
}

std::span<const Expression> Annotation::arguments() const {
  const std::span<const Expression> all = type_->operands;
  if (type_->kind != Expression::Kind::subscript) return all;
  // `Tuple[()]` has none.
  return all.subspan(all[1].kind == Expression::Kind::tuple ? 2 : 1);
}

Annotation Annotation::argument(std::size_t index) const {
  static const Expression anything{.kind = Expression::Kind::global, .name = "Any"};
  return index < arguments().size() ? arguments()[index] : anything;
}

std::string Annotation::text() const {
  std::string inner;
  for (const Expression& each : arguments()) inner += (inner.empty() ? "" : ", ") + Annotation(each).text();
  return inner.empty() ? name() : fmt::format("{}[{}]", name(), inner);
}

bool is_instance(const Value& value, const Annotation& type) {
  switch (type.kind()) {
    case any: return true;
    case number: return value.is_number();
    case optional: return value.is<None>() || is_instance(value, type.argument(0));
    case either:
      return std::ranges::any_of(type.arguments(),
                                 [&](const Expression& each) { return is_instance(value, each); });
    case tuple: return value.is<Tuple>() && are_instances(*value.items(), type);
    case list:
      if (const PackedItems* packed = packed_items(value))
        return is_instance(packed->are_numbers ? Value(Scalar{packed->data}) : Value(packed->data),
                           type.argument(0));
      return value.is<List>() && are_instances(*value.items(), type);
    case dict: {
      const Dict::Items* entries = value.is<Dict>() ? value.as<Dict>()->items.get() : nullptr;
      return entries != nullptr &&
             (entries->empty() || (is_instance(entries->front().first, type.argument(0)) &&
                                   is_instance(entries->front().second, type.argument(1))));
    }
    default:
      return value.type_name() == type.name() || (type.name() == "Tensor" && value.is_special_tensor());
  }
}

}  // namespace stoker::torch::script
