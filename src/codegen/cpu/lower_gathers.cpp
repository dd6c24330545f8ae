// A gather whose result only a map reads becomes a lookup in that map, and is never stored.

#include "codegen/cpu/lowering.h"
#include "ir/traits.h"

namespace stoker::codegen::cpu {

View Lowering::lower(Edge node, const ir::Gather& op) {
  if (ir::picks_many_rows(*node) || ir::enlarges(*node)) {
    const View& table = operand(node, 0);
    placement_.set_view(node->operands[0], steps_.conform(table, table.type, &View::is_packed));
  }
  Dims shape = node->shape;
  shape[op.axis] = node->operands[0]->shape[op.axis];
  const View x = operand(node, 0).broadcast(shape);
  const View indices = operand(node, 1).broadcast(node->shape);
  View first_entries = x;
  first_entries.shape = node->shape;
  first_entries.strides[op.axis] = 0;
  if (leave_to_map(node, first_entries, {indices, x.shape[op.axis], x.strides[op.axis]}))
    return first_entries;

  View result = placement_.allocate(node, x.type, &View::is_packed);
  plan::CpuStepT& step = steps_.add(plan::CpuOperation::gather, result, {x, indices});
  step.axis = op.axis;
  step.message = index_message(node->origin);
  return result;
}

// The reshapes on the way, and the map's own, must all be views. A step has one message, so all its gathers
// have one origin.
bool Lowering::leave_to_map(Edge gather, std::optional<View> first_entries, Lookup lookup) {
  Edge read = gather;
  const auto user = [&] { return uses_.only_user(read); };
  while (first_entries && user() && user()->is<ir::Reshape>()) {
    read = user();
    first_entries = first_entries->reshaped(read->shape);
  }
  if (!first_entries || !user() || !user()->is<ir::Map>() || user()->shape != read->shape) return false;
  const Group& group = *fusion_.group_of(user());
  const std::optional<View> indices = lookup.indices.reshaped(group.root()->shape);
  if (group.anchor || !indices || !first_entries->reshaped(group.root()->shape)) return false;

  auto& [origin, count] = gathers_.try_emplace(&group, gather->origin).first->second;
  if (origin != gather->origin || count >= group.spare_values()) return false;
  lookup.indices = *indices;
  ++count;
  lookups_.emplace(read->id, std::move(lookup));
  return true;
}

}  // namespace stoker::codegen::cpu
