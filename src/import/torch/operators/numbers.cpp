// Python's arithmetic on bools, ints and floats. It builds nodes, which fold wherever the operands are known.

#include <algorithm>
#include <array>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/known.h"

namespace stoker::torch {
namespace {

using enum DataType;

// The enumeration has bool, int64 and fp64 in rising order.
DataType common_type(const Value& a, const Value& b, DataType least) {
  return std::max({type_of_number(a), type_of_number(b), least});
}

template <Edge (*Function)(Edge, Edge), DataType Least = int64>
Value binary(Call& in) {
  const DataType type = common_type(in.value("a"), in.value("b"), Least);
  return in.tracer().number(Function(in.as("a", type), in.as("b", type)));
}

template <Opcode Code>
Edge mapped(Edge a, Edge b) {
  return ir::map(Code, {a, b});
}

template <Opcode Code, DataType Least = fp64>
Value unary(Call& in) {
  return in.tracer().number(ir::map(Code, {in.as("a", std::max(type_of_number(in.value("a")), Least))}));
}

Edge not_equal(Edge a, Edge b) { return ops::operator~(ops::equal(a, b)); }

template <Edge (*Function)(Edge, Edge)>
Value divide(Call& in) {
  const Value is_valid = in.tracer().number(in.as("b", boolean));
  if (const auto* known = is_valid.as<bool>()) {
    expect(*known, "division by zero");
  } else {
    require(in.tracer().edge_of(is_valid), "division by zero");
  }
  return binary<Function>(in);
}

template <Opcode Code>
Value round_to_int(Call& in) {
  if (type_of_number(in.value("a")) != fp64) return in.tracer().number(in.as("a", int64));
  return in.tracer().number(ops::cast_sizes(ir::map(Code, {in.edge("a")}), int64));
}

template <DataType Type>
Value convert(Call& in) {
  return in.tracer().number(in.as("a", Type));
}

Value item(Call& in) { return in.tracer().number(in.edge("a")); }
Value negate(Call& in) { return in.tracer().number(ops::operator~(in.as("a", boolean))); }
Value is_nan(Call& in) { return in.tracer().number(ops::is_nan(in.as("a", fp64))); }
Value is_infinite(Call& in) { return in.tracer().number(ops::is_infinite(in.as("a", fp64))); }

Value logarithm(Call& in) {
  const Edge natural = ops::log(in.as("a", fp64));
  return in.tracer().number(in.has("b") ? natural / ops::log(in.as("b", fp64)) : natural);
}

template <Opcode Code>
Value extreme(Call& in) {
  if (in.has("b")) return binary<mapped<Code>>(in);
  const Values& items = in.items("a");
  expect(!items.empty(), "the list is empty");
  Value best = items.front();
  for (const Value& item : items) {
    const DataType type = common_type(best, item, int64);
    best = in.tracer().number(ir::map(Code, {in.as_type(best, type), in.as_type(item, type)}));
  }
  return best;
}

Value choose(Call& in) {
  const DataType type = common_type(in.value("a"), in.value("b"), boolean);
  return in.tracer().number(select(in.as("condition", boolean), in.as("a", type), in.as("b", type)));
}

constexpr std::string_view one = "a:number";
constexpr std::string_view two = "a:number b:number";
constexpr std::string_view two_or_list = "a:number b:number | a:List";

constexpr auto table = std::to_array<Operator>({
    {"Bool is_nonzero", "a", convert<boolean>},
    {"Float sym_float", "a", convert<fp64>},
    {"Int IntImplicit sym_int", "a", convert<int64>},
    {"item ScalarImplicit FloatImplicit _local_scalar_dense", "a", item,
     "Sized by data, if a size is made of it."},
    {"__and__", two, binary<mapped<Opcode::bit_and>, boolean>},
    {"__lshift__", two, binary<mapped<Opcode::shift_left>>},
    {"__not__", one, negate},
    {"__or__", two, binary<mapped<Opcode::bit_or>, boolean>},
    {"__rshift__", two, binary<mapped<Opcode::shift_right>>},
    {"__xor__", two, binary<mapped<Opcode::bit_xor>, boolean>},
    {"abs prim::abs", one, unary<Opcode::abs, int64>},
    {"add", two, binary<mapped<Opcode::add>>},
    {"ceil", one, round_to_int<Opcode::ceil>},
    {"cos", one, unary<Opcode::cos>},
    {"div", two, binary<mapped<Opcode::div>, fp64>},
    {"eq", two, binary<ops::equal>},
    {"erf", one, unary<Opcode::erf>},
    {"exp", one, unary<Opcode::exp>},
    {"floor", one, round_to_int<Opcode::floor>},
    {"floordiv", two, divide<ops::floor_divide>},
    {"fmod", two, binary<mapped<Opcode::rem>, fp64>},
    {"ge", two, binary<ops::greater_equal>},
    {"gt", two, binary<ops::greater>},
    {"isinf", one, is_infinite},
    {"isnan", one, is_nan},
    {"le", two, binary<ops::less_equal>},
    {"log", "a:number b", logarithm},
    {"lt", two, binary<ops::less>},
    {"max prim::max", two_or_list, extreme<Opcode::max>},
    {"min prim::min", two_or_list, extreme<Opcode::min>},
    {"mul", two, binary<mapped<Opcode::mul>>},
    {"ne", two, binary<not_equal>},
    {"neg", one, unary<Opcode::neg, int64>},
    {"pow", two, binary<mapped<Opcode::pow>, fp64>},
    {"remainder", two, divide<ops::floor_mod>},
    {"round", one, unary<Opcode::round>},
    {"sin", one, unary<Opcode::sin>},
    {"sqrt", one, unary<Opcode::sqrt>},
    {"sub", two, binary<mapped<Opcode::sub>>},
    {"sym_ite", "condition a b", choose},
    {"tan", one, unary<Opcode::tan>},
    {"tanh", one, unary<Opcode::tanh>},
});

}  // namespace

Table number_operators() { return table; }

}  // namespace stoker::torch
