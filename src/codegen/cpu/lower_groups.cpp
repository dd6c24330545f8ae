// Maps, and the heavy nodes that they follow.

#include <cstring>
#include <unordered_map>

#include "base/data_type.h"
#include "codegen/cpu/lowering.h"

namespace stoker::codegen::cpu {
namespace {

using ir::Opcode;
using plan::CpuOperation;
using Value = ProgramWriter::Value;

std::optional<scalar::Literal> as_literal(ir::Edge node) {
  const auto* constant = node->as<ir::Constant>();
  if (constant == nullptr || node->elements() != 1) return std::nullopt;
  scalar::Literal literal{node->type, 0};
  std::memcpy(&literal.bits, constant->bytes.data(), constant->bytes.size());
  return literal;
}

Value write_map(ProgramWriter& writer, ir::Edge node, std::vector<Value> operands) {
  const Opcode opcode = node->as<ir::Map>()->opcode;
  if (opcode == Opcode::cast) return writer.convert(operands[0], node->type);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const DataType type = node->operands[i]->type;
    operands[i] = writer.convert(operands[i], opcode == Opcode::bitcast ? type : arithmetic_type(type));
  }
  return writer.apply(opcode, computed_type(node), operands);
}

// Integers wrap, so a wider type gives the same low bits.
DataType contraction_type(DataType type) {
  if (is_float(type)) return arithmetic_type(type);
  return size_of(type) == 8 ? DataType::int64 : DataType::int32;
}

}  // namespace

// The program runs over `shape`, which has the members' elements in the same order.
Program Lowering::write_program(const Group& group, const Dims& shape, DataType type) {
  ProgramWriter writer;
  std::unordered_map<int, Value> values;
  if (group.anchor) values[group.anchor->id] = writer.element();
  for (const Edge member : group.members) {
    if (member == group.anchor) continue;
    const auto value_of = [&](Edge operand) {
      if (const auto found = values.find(operand->id); found != values.end()) return found->second;
      if (const auto literal = as_literal(operand)) return writer.literal(*literal);
      const View& view = placement_.view(operand);
      if (const auto found = lookups_.find(operand->id); found != lookups_.end())
        return values[operand->id] = writer.argument(steps_.reshape(view, shape), found->second);
      return writer.argument(
          steps_.reshape(member->is<ir::Map>() ? view.broadcast(member->shape) : view, shape));
    };
    std::vector<Value> operands;
    for (const Edge operand : member->operands) operands.push_back(value_of(operand));
    values[member->id] = member->is<ir::Map>() ? write_map(writer, member, operands) : operands[0];
  }
  const Value result = writer.convert(values.at(group.root()->id), type);
  return std::move(writer).finish(result);
}

View Lowering::lower(const Group& group) {
  if (!group.anchor) return lower_maps(group);
  const auto* norm = group.anchor->as<ir::Normalize>();
  return norm != nullptr && group.members.size() == 1 ? lower_along_last_axis(group.anchor, norm->axis)
                                                      : lower_anchor(group);
}

View Lowering::lower_maps(const Group& group) {
  const Edge root = group.root();
  const std::optional<View>& destination = placement_.destination(root);
  View result = destination ? *destination : steps_.temporary(computed_type(root), root->shape);
  const Program program = write_program(group, root->shape, result.type);
  const std::string* origin = program.lookups.empty() ? nullptr : &gathers_.at(&group).origin;
  if (origin != nullptr && !std::ranges::contains(steps_.origins, *origin))
    steps_.origins.insert(steps_.origins.begin(), *origin);
  plan::CpuStepT& step =
      steps_.add(CpuOperation::map, result, {}, program, std::ssize(program.code.instructions));
  if (origin != nullptr) step.message = index_message(*origin);
  return result;
}

View Lowering::lower_anchor(const Group& group) {
  const Edge anchor = group.anchor;
  const DataType type = contraction_type(anchor->type);
  std::optional<Program> epilogue;
  if (group.members.size() > 1) epilogue = write_program(group, anchor->shape, type);
  const View result = placement_.allocate(group.root(), type, &View::is_rows);
  // The root's rows are the anchor's, so this never copies.
  const View target = steps_.reshape(result, anchor->shape);

  if (anchor->is<ir::MatMul>()) add_matmul(anchor, target, epilogue);
  if (anchor->is<ir::Conv>()) add_conv(anchor, target, epilogue);
  if (anchor->is<ir::Normalize>())
    add_normalize(anchor, steps_.conform(operand(anchor, 0), type, &View::is_rows), target, epilogue);
  return is_float(type) ? result : steps_.as_type(result, anchor->type);
}

// Half weights are widened as they are packed.
View Lowering::contraction_weights(Edge node, DataType type, const std::optional<ByteWeights>& bytes) {
  if (bytes) return steps_.weight(DataType::bf16, node->operands[1]->shape, bytes->halves);
  const View& weights = operand(node, 1);
  return arithmetic_type(weights.type) == type ? weights : steps_.as_type(weights, type);
}

void Lowering::describe_factors(plan::CpuStepT& step, Edge node, const std::optional<ByteWeights>& bytes) {
  step.allow_bf16 = rounding_.allows_bf16(node);
  step.has_byte_factors = bytes.has_value();
  step.has_reduced_weights = bytes && bytes->are_reduced;
}

void Lowering::add_matmul(Edge node, const View& result, const std::optional<Program>& epilogue) {
  const View a = steps_.as_type(operand(node, 0), result.type);
  const std::optional<ByteWeights> bytes = byte_weights(node, node->operands[1]->shape.end()[-2]);
  const View b = contraction_weights(node, result.type, bytes);
  Dims a_shape = result.shape;
  a_shape.back() = a.shape.back();
  Dims b_shape = b.shape;
  b_shape.insert(b_shape.begin(), result.rank() - b.rank(), 1);
  plan::CpuStepT& step =
      steps_.add(CpuOperation::matmul, result, {a.broadcast(a_shape), b.broadcast(b_shape)}, epilogue,
                 2 * a_shape.back());
  describe_factors(step, node, bytes);
}

void Lowering::add_conv(Edge node, const View& result, const std::optional<Program>& epilogue) {
  const View x = steps_.conform(operand(node, 0), result.type, &View::is_packed);
  const Dim depth = product(std::span(node->operands[1]->shape).subspan(1));
  const std::optional<ByteWeights> bytes =
      node->as<ir::Conv>()->groups == 1 ? byte_weights(node, depth) : std::nullopt;
  View weights = contraction_weights(node, result.type, bytes);
  weights = steps_.conform(weights, weights.type, &View::is_dense);
  plan::CpuStepT& step = steps_.add(CpuOperation::conv, result, {x, weights}, epilogue, 2 * depth);
  step.sliding = describe(node->as<ir::Conv>()->axes);
  step.groups = node->as<ir::Conv>()->groups;
  describe_factors(step, node, bytes);
}

void Lowering::add_normalize(Edge node, const View& x, const View& result,
                             const std::optional<Program>& epilogue) {
  plan::CpuStepT& step = steps_.add(CpuOperation::normalize, result, {x}, epilogue);
  step.epsilon = node->as<ir::Normalize>()->epsilon;
  step.center = node->as<ir::Normalize>()->center;
}

}  // namespace stoker::codegen::cpu
