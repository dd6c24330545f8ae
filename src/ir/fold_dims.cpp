// Does a model's arithmetic on shapes while it is imported, so that none is left to run.

#include <algorithm>

#include "base/data_type.h"
#include "ir/builder.h"
#include "ir/simplify.h"

namespace stoker::ir {
namespace {

using Position = std::vector<std::int64_t>;

Position unflatten(std::int64_t index, const Dims& shape) {
  Position position(shape.size());
  for (int axis = static_cast<int>(shape.size()) - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis].value();
    index /= shape[axis].value();
  }
  return position;
}

// Dimensions are taken to be far from overflow, but a constant may be anything.
bool is_moderate(const Dim& dim) {
  constexpr std::int64_t limit = std::int64_t{1} << 60;
  return dim.constant_term() > -limit && dim.constant_term() < limit;
}

// Whether integer arithmetic, which does not wrap, gave what the type holds.
bool fits(const Dim& value, DataType type) {
  if (type == DataType::int64 || type == DataType::boolean) return true;
  if (!value.is_constant()) return type == DataType::int32;
  const std::int64_t range = std::int64_t{1} << std::min<std::size_t>(8 * size_of(type), 62);
  return is_signed_integer(type) ? value.value() >= -range / 2 && value.value() < range / 2
                                 : value.value() >= 0 && value.value() < range;
}

Dim absolute(const Dim& x) { return shape::max(x, -x); }

Dim truncated_quotient(const Dim& a, const Dim& b) {
  if (shape::is_multiple(a, b)) return a / b;
  const auto sign = [](const Dim& x) { return 1 - 2 * shape::less(x, 0); };
  return sign(a) * sign(b) * (absolute(a) / absolute(b));
}

std::optional<Dim> arithmetic(Opcode opcode, const Dim& a, const Dim& b) {
  switch (opcode) {
    case Opcode::neg: return -a;
    case Opcode::abs: return absolute(a);
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::div: return truncated_quotient(a, b);
    case Opcode::rem:
      if (b == 0) return 0;
      return a.bounds().min >= 0 ? a % absolute(b) : a - truncated_quotient(a, b) * b;
    default: return std::nullopt;
  }
}

std::optional<Dim> apply(Opcode opcode, DataType type, const Dims& in) {
  const Dim &a = in.front(), &b = in.back();
  const bool is_bool = type == DataType::boolean;
  switch (opcode) {
    case Opcode::cast: return is_bool ? 1 - shape::equal(a, 0) : a;
    case Opcode::min: return shape::min(a, b);
    case Opcode::max: return shape::max(a, b);
    case Opcode::equal: return shape::equal(a, b);
    case Opcode::less: return shape::less(a, b);
    case Opcode::less_equal: return shape::less_equal(a, b);
    case Opcode::bit_not: return is_bool ? std::optional(1 - a) : std::nullopt;
    case Opcode::bit_and: return is_bool ? std::optional(a * b) : std::nullopt;
    case Opcode::bit_or: return is_bool ? std::optional(shape::max(a, b)) : std::nullopt;
    case Opcode::bit_xor: return is_bool ? std::optional(1 - shape::equal(a, b)) : std::nullopt;
    case Opcode::select:
      if (!a.is_constant() && !std::ranges::all_of(in, is_moderate)) return std::nullopt;
      return shape::select(a, in[1], in[2]);
    default: break;
  }
  if (!is_moderate(a) || !is_moderate(b)) return std::nullopt;
  const std::optional<Dim> result = arithmetic(opcode, a, b);
  return result && is_moderate(*result) ? result : std::nullopt;
}

/// Works out single elements of a node whose operands are known.
class Folder {
 public:
  Folder(const Node& node, std::vector<Dims> operands) : node_(node), operands_(std::move(operands)) {}

  std::optional<Dim> element(std::int64_t index) const {
    if (node_.is<Reshape>()) return operands_[0].at(index);
    const Position position = unflatten(index, node_.shape);
    return std::visit([&](const auto& op) { return element(op, position); }, node_.op);
  }

 private:
  const Dims& shape_of(std::size_t operand) const { return node_.operands[operand]->shape; }

  // Repeats the operand along its dimensions of 1.
  const Dim& at(std::size_t operand, const Position& position) const {
    std::int64_t index = 0;
    for (std::size_t axis = 0; axis < shape_of(operand).size(); ++axis) {
      const std::int64_t size = shape_of(operand)[axis].value();
      index = index * size + (size == 1 ? 0 : position[axis]);
    }
    return operands_[operand].at(index);
  }

  template <class Other>
  std::optional<Dim> element(const Other& /*op*/, const Position& /*position*/) const {
    return std::nullopt;
  }

  std::optional<Dim> element(const Broadcast& /*op*/, const Position& position) const {
    return at(0, position);
  }

  std::optional<Dim> element(const Map& op, const Position& position) const {
    Dims in;
    for (std::size_t operand = 0; operand < operands_.size(); ++operand) in.push_back(at(operand, position));
    return apply(op.opcode, node_.type, in);
  }

  std::optional<Dim> element(const Transpose& op, const Position& position) const {
    Position source(position.size());
    for (int axis = 0; axis < node_.rank(); ++axis) source[op.order[axis]] = position[axis];
    return at(0, source);
  }

  std::optional<Dim> element(const Slice& op, Position position) const {
    for (int axis = 0; axis < node_.rank(); ++axis) {
      if (!op.starts[axis].is_constant()) return std::nullopt;
      position[axis] = op.starts[axis].value() + position[axis] * op.steps[axis];
    }
    return at(0, position);
  }

  std::optional<Dim> element(const Concat& op, Position position) const {
    std::size_t part = 0;
    for (; position[op.axis] >= shape_of(part)[op.axis].value(); ++part) {
      position[op.axis] -= shape_of(part)[op.axis].value();
    }
    return at(part, position);
  }

  std::optional<Dim> element(const Gather& op, Position position) const {
    const Dim& index = at(1, position);
    const std::int64_t size = shape_of(0)[op.axis].value();
    if (!index.is_constant() || index.value() < -size || index.value() >= size) return std::nullopt;
    position[op.axis] = index.value() + (index.value() < 0 ? size : 0);
    return at(0, position);
  }

  std::optional<Dim> element(const Reduce& op, const Position& position) const {
    std::optional<Dim> result;
    for (std::int64_t index = 0; index < std::ssize(operands_[0]); ++index) {
      Position target = unflatten(index, shape_of(0));
      for (const int axis : op.axes) target[axis] = 0;
      if (target != position) continue;
      const Dim& value = operands_[0][index];
      result = result ? apply(opcode_of(op.reduction), node_.type, {*result, value}) : value;
      if (!result) return std::nullopt;
    }
    return result;
  }

  const Node& node_;
  std::vector<Dims> operands_;
};

}  // namespace

Edge fold_dims(const Node& node) {
  const auto is_small = [](const Dim& size) {
    return size.is_constant() && size.value() <= max_dim_elements;
  };
  if (is_float(node.type) || !std::ranges::all_of(node.shape, is_small) || !is_small(node.elements()))
    return {};

  std::vector<Dims> operands;
  for (const Edge operand : node.operands) {
    std::optional<Dims> known = known_dims(operand);
    if (!known) return {};
    operands.push_back(std::move(*known));
  }
  const Folder folder(node, std::move(operands));
  Dims elements;
  for (std::int64_t index = 0; index < node.elements().value(); ++index) {
    std::optional<Dim> element = folder.element(index);
    if (!element || !fits(*element, node.type)) return {};
    elements.push_back(std::move(*element));
  }
  return dim_values(*node.graph, {node.type, node.shape}, std::move(elements));
}

}  // namespace stoker::ir
