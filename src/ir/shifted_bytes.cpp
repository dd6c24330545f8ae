#include "ir/shifted_bytes.h"

#include "base/data_type.h"
#include "ir/builder.h"

namespace stoker::ir {
namespace {

// Looks through what only moves or widens elements.
Edge source_of(Edge x) {
  const auto widens = [](Edge node) {
    return node->is_map(Opcode::cast) && (node->type == DataType::fp32 || node->type == DataType::int32) &&
           is_integer(node->operands[0]->type);
  };
  while (x->is<Reshape, Transpose, Broadcast>() || widens(x)) x = x->operands[0];
  return x;
}

bool is_byte(Edge x) { return x->type == DataType::uint8 || x->type == DataType::int8; }

}  // namespace

bool is_shifted_bytes(Edge x) {
  x = source_of(x);
  if (!x->is_map(Opcode::sub) || x->type != DataType::int32) return is_byte(x);
  const Edge stored = source_of(x->operands[0]);
  const Edge zero = source_of(x->operands[1]);
  if (!is_byte(stored) || zero->elements() != 1) return false;
  const double least = stored->type == DataType::int8 ? -128 : 0;
  const std::optional<double> value = uniform_value(zero);
  return value ? *value >= least && *value <= least + 255 : zero->type == stored->type;
}

}  // namespace stoker::ir
