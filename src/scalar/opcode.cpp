#include "scalar/opcode.h"

#include <array>
#include <utility>

#include "base/data_type.h"

namespace stoker::scalar {
namespace {

constexpr std::array<std::string_view, opcode_count> names{
    "cast",       "bitcast",     "neg",   "abs",       "floor",      "ceil",    "round",  "sqrt",
    "exp",        "expm1",       "log",   "log1p",     "sin",        "cos",     "tan",    "asin",
    "acos",       "atan",        "sinh",  "cosh",      "tanh",       "asinh",   "acosh",  "atanh",
    "erf",        "sigmoid",     "gelu",  "gelu_tanh", "add",        "sub",     "mul",    "div",
    "rem",        "pow",         "min",   "max",       "bit_not",    "bit_and", "bit_or", "bit_xor",
    "shift_left", "shift_right", "equal", "less",      "less_equal", "select"};

bool within(Opcode opcode, Opcode first, Opcode last) { return opcode >= first && opcode <= last; }

}  // namespace

std::string_view to_string(Opcode opcode) { return names.at(std::to_underlying(opcode)); }

int arity(Opcode opcode) {
  if (opcode == Opcode::select) return 3;
  return opcode < Opcode::add || opcode == Opcode::bit_not ? 1 : 2;
}

bool is_comparison(Opcode opcode) { return within(opcode, Opcode::equal, Opcode::less_equal); }

bool accepts(Opcode opcode, DataType type) {
  if (is_narrow(type)) return opcode == Opcode::bitcast || opcode == Opcode::select;
  if (within(opcode, Opcode::floor, Opcode::gelu_tanh)) return is_float(type);
  if (within(opcode, Opcode::neg, Opcode::max)) return type != DataType::boolean;
  if (within(opcode, Opcode::bit_not, Opcode::bit_xor)) return !is_float(type);
  if (within(opcode, Opcode::shift_left, Opcode::shift_right)) return is_integer(type);
  return true;
}

}  // namespace stoker::scalar
