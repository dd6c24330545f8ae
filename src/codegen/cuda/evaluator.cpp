#include "codegen/cuda/evaluator.h"

#include <algorithm>
#include <bit>

#include "base/data_type.h"
#include "ir/builder.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// By its bits, so that nothing is lost in print.
Value literal(const Node& node) {
  const std::byte* bytes = node.as<Constant>()->bytes.data();
  if (node.type == DataType::fp64) {
    return {fmt::format("__longlong_as_double({:#x}ull)",
                        std::bit_cast<std::uint64_t>(read_element<double>(node.type, bytes)))};
  }
  if (is_float(node.type)) {
    const auto value = static_cast<float>(read_element<double>(node.type, bytes));
    return {fmt::format("__uint_as_float({:#x}u)", std::bit_cast<std::uint32_t>(value))};
  }
  return {fmt::format("{}({:#x}ull)", memory_type(node.type),
                      static_cast<std::uint64_t>(read_element<std::int64_t>(node.type, bytes)))};
}

// A model in halves may go on to take a quotient's floor, for which x / x must be 1.
bool has_fast_form(const Node& node) {
  return node.is_map(Opcode::sigmoid) || node.is_map(Opcode::gelu) || node.is_map(Opcode::gelu_tanh) ||
         (node.is_map(Opcode::div) && !is_half(node.type));
}

// The x of x * sigmoid(x).
Edge match_silu(const Node& node) {
  if (!node.is_map(Opcode::mul)) return {};
  for (const int side : {0, 1}) {
    const Edge gate = node.operands[1 - side];
    if (gate->is_map(Opcode::sigmoid) && gate->operands[0] == node.operands[side]) return node.operands[side];
  }
  return {};
}

}  // namespace

Value Evaluator::element(Edge node, const Position& position, const Guard& guard) {
  if (const auto found = in_registers_.find(node->id); found != in_registers_.end()) return found->second;
  for (const Known& known : known_[node->id]) {
    if (known.position == position && known.guard == guard) return known.value;
  }
  Value value = site_.fusion.is_stored(node) ? load(node, position, guard) : compute(*node, position, guard);
  known_[node->id].push_back({position, guard, value});
  return value;
}

Value Evaluator::load(Edge node, const Position& position, const Guard& guard) {
  if (node->is<Constant>() && node->elements() == 1) return literal(*node);
  if (node->elements() == 0) return {fmt::format("{}(0)", register_type(node->type))};
  const bool is_per_channel = node->is<Constant>() && node->elements() == node->shape.back();
  const Reading reading = gather_depth_ > 0 ? Reading::sparse
                          : is_per_channel  ? Reading::channel_weights
                                            : Reading::plain;
  // A fixed place is always safe to read.
  const Place place = site_.memory.place(node);
  const Dim offset = place.offset_of(position, node->shape);
  const bool is_safe =
      offset.is_constant() && offset.value() >= 0 && offset.value() < node->elements().bounds().min;
  return function_.load(place, reading, offset, is_safe ? Guard() : guard);
}

Value Evaluator::compute(const Node& node, const Position& position, const Guard& guard) {
  if (node.is<Iota>()) return function_.compute("int64", function_.value_of(position[0]));
  if (node.is<DimValue>()) return dim_element(node, position);
  if (node.is<Map>()) return map(node, position, guard);
  if (node.is<Pad>()) return padded(node, position, guard);
  if (node.is<Concat>()) return joined(node, position, guard);
  if (node.is<Gather>()) return gathered(node, position, guard);
  return element(node.operands[0], operand_position(node, position), guard);
}

Value Evaluator::map(const Node& node, const Position& position, const Guard& guard) {
  const Opcode opcode = node.as<Map>()->opcode;
  const bool is_approximate = site_.fusion.is_approximate(&node);
  const Edge silu = is_approximate ? match_silu(node) : Edge();

  std::string name =
      fmt::format("{}::{}", is_approximate && has_fast_form(node) ? "fast" : "op", scalar::to_string(opcode));
  if (silu) name = "fast::silu";
  if (opcode == Opcode::cast) name += fmt::format("<{}>", memory_type(node.type));
  if (opcode == Opcode::bitcast)
    name += fmt::format("<{}, {}>", memory_type(node.type), memory_type(node.operands[0]->type));

  std::vector<std::string> arguments;
  bool varies = false;
  for (const Edge operand : silu ? Edges{silu} : node.operands) {
    const Value value = element(operand, repeated_position(position, operand->shape), guard);
    arguments.push_back(value.text);
    varies |= value.varies;
  }
  return function_.compute(register_type(node.type),
                           {fmt::format("{}({})", name, fmt::join(arguments, ", ")), varies});
}

Value Evaluator::choose(DataType type, const Guard& condition, const Value& if_true, const Value& if_false) {
  if (condition.empty()) return if_true;
  const Value holds = function_.all_of(condition);
  return function_.compute(register_type(type),
                           {fmt::format("{} ? {} : {}", holds.text, if_true.text, if_false.text),
                            holds.varies || if_true.varies || if_false.varies});
}

Value Evaluator::dim_element(const Node& node, const Position& position) {
  const Dim offset = flatten(position, node.shape);
  Value result{"0"};
  std::int64_t index = 0;
  for (const Dim& element : node.as<DimValue>()->elements) {
    result = choose(node.type, {shape::equal(offset, index++)}, function_.value_of(element), result);
  }
  return result;
}

Value Evaluator::padded(const Node& node, const Position& position, const Guard& guard) {
  const Edge x = node.operands[0];
  Guard inside;
  Position source;
  for (int axis = 0; axis < node.rank(); ++axis) {
    const Dim& before = node.as<Pad>()->before[axis];
    const bool is_whole = before == 0 && node.shape[axis] == x->shape[axis];
    source.push_back(is_whole ? position[axis]
                              : function_.confine(position[axis] - before, x->shape[axis], inside));
  }
  Guard both = guard;
  both.append_range(inside);
  const Value value = element(x, source, both);
  return choose(node.type, inside, value, element(node.operands[1], {}, guard));
}

Value Evaluator::joined(const Node& node, const Position& position, const Guard& guard) {
  const int axis = node.as<Concat>()->axis;
  Value result{fmt::format("{}(0)", register_type(node.type))};
  Dim start = 0;
  for (const Edge part : node.operands) {
    Guard inside;
    Position source = position;
    source[axis] = function_.confine(position[axis] - start, part->shape[axis], inside);
    start = start + part->shape[axis];
    if (std::ranges::contains(inside, Dim(0))) continue;
    Guard both = guard;
    both.append_range(inside);
    result = choose(node.type, inside, element(part, source, both), result);
  }
  return result;
}

Dim Evaluator::checked_index(const Node& user, const Position& position, const Dim& size, Guard& guard) {
  const Edge indices = user.operands[1];
  const Value given = element(indices, repeated_position(position, indices->shape), guard);
  const Value end = function_.value_of(size);
  const Value counted = function_.compute(
      "int64", {fmt::format("{0} < 0 ? int64({0}) + {1} : {0}", given.text, end.text), given.varies});
  const Value is_within = function_.compute(
      "bool", {fmt::format("uint64({}) < uint64({})", counted.text, end.text), given.varies});
  const Value is_wanted = function_.all_of(guard);
  const std::string report =
      function_.source().report(fmt::format("node \"{}\": an index is out of range", user.origin));
  function_.add_effect({fmt::format("if ({} && !{}) {}", is_wanted.text, is_within.text, report),
                        given.varies || is_wanted.varies});
  function_.note_lookup();
  guard.push_back(function_.as_index(is_within, 2));
  return function_.as_index(function_.compute("Index", counted), size);
}

Value Evaluator::gathered(const Node& node, const Position& position, const Guard& guard) {
  const int axis = node.as<Gather>()->axis;
  const Edge table = node.operands[0];
  Guard valid = guard;
  Position source = repeated_position(position, table->shape);
  source[axis] = checked_index(node, position, table->shape[axis], valid);
  ++gather_depth_;
  Value value = element(table, source, valid);
  --gather_depth_;
  return value;
}

Evaluator::Finished Evaluator::run_epilogue(const Position& position, const Guard& guard) {
  const Group& group = site_.group;
  Finished last{position, in_registers_[group.anchor->id] = function_.begin_epilogue()};
  std::unordered_map<int, Position> positions{{group.anchor->id, position}};
  for (const Edge node : group.epilogue) {
    const Edge source =
        *std::ranges::find_if(node->operands, [&](Edge x) { return positions.contains(x->id); });
    const Position& before = positions[source->id];
    if (node->is<Map>()) {
      last = {before, map(*node, before, guard)};
    } else if (node->is<Pad>()) {
      last = {before, choose(node->type, guard, in_registers_[source->id], element(node->operands[1], {}))};
    } else {
      last = {result_position(*node, before), in_registers_[source->id]};
    }
    positions[node->id] = last.position;
    in_registers_[node->id] = last.value;
  }
  return last;
}

void Evaluator::define_epilogue(const Position& position) {
  const Edge result = site_.group.result;
  const Finished finished = run_epilogue(position, {});
  const Place place = site_.memory.place(result);
  function_.store(place, place.offset_of(finished.position, result->shape), finished.value, {});
  function_.define_epilogue(register_type(site_.anchor().type), true);
}

}  // namespace stoker::codegen::cuda
