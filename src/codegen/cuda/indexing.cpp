#include "codegen/cuda/indexing.h"

#include <algorithm>

#include "base/data_type.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// A last axis that is kept keeps its coordinate, even in the lanes that lie beyond its end.
Position reshaped(Position position, Dims from, Dims to) {
  if (from.empty() || to.empty() || from.back() != to.back()) return unflatten(flatten(position, from), to);
  const Dim last = position.back();
  from.pop_back();
  to.pop_back();
  position.pop_back();
  position = reshaped(std::move(position), std::move(from), std::move(to));
  position.push_back(last);
  return position;
}

// `offset` as strides, if it is linear in the coordinates of `position`, which are index symbols or 0.
std::optional<Strided> as_strided(Edge base, const Dim& offset, const Position& position) {
  const auto offset_at = [&](const shape::Symbol* unit) {
    return substitute(offset, [&](const shape::Symbol& symbol) {
      return symbol.extent ? std::optional<Dim>(unit && unit->id == symbol.id ? 1 : 0) : std::nullopt;
    });
  };
  Strided view{base, offset_at(nullptr)};
  for (const Dim& coordinate : position) view.strides.push_back(offset_at(coordinate.symbol()) - view.offset);
  return view.offset_of(position) == offset ? std::optional(view) : std::nullopt;
}

}  // namespace

Dim index_symbol(int number, std::string name, const Dim& extent) {
  const std::int64_t most = extent.bounds().max;
  if (most <= 1) return 0;
  return Dim(
      shape::Symbol{-1 - number, std::move(name), {0, most == shape::infinity ? most : most - 1}, 0, extent});
}

bool has_index(const Dim& dim) {
  return any_symbol(dim, [](const shape::Symbol& symbol) { return symbol.extent.has_value(); });
}

Dim flatten(const Position& position, const Dims& shape) {
  Dim offset = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    offset = recombine(offset * shape[axis] + position[axis]);
  return offset;
}

Position unflatten(const Dim& offset, const Dims& shape) {
  Position position(shape.size());
  const auto outermost =
      std::ranges::find_if(shape, [](const Dim& size) { return size != 1; }) - shape.begin();
  Dim rest = offset;
  for (auto axis = std::ssize(shape) - 1; axis >= outermost; --axis) {
    position[axis] = axis == outermost ? rest : rest % shape[axis];
    rest = rest / shape[axis];
  }
  return position;
}

Position repeated_position(const Position& position, const Dims& operand_shape) {
  Position result;
  for (std::size_t axis = 0; axis < operand_shape.size(); ++axis) {
    result.push_back(operand_shape[axis] == 1 ? 0 : position[axis]);
  }
  return result;
}

Position operand_position(const Node& node, const Position& position) {
  const Dims& source = node.operands[0]->shape;
  if (node.is<Reshape>()) return reshaped(position, node.shape, source);
  Position result = position;
  for (int axis = 0; axis < node.rank(); ++axis) {
    if (const auto* transpose = node.as<Transpose>()) result[transpose->order[axis]] = position[axis];
    if (const auto* slice = node.as<Slice>())
      result[axis] = slice->starts[axis] + position[axis] * slice->steps[axis];
    if (node.is<Broadcast>() && source[axis] != node.shape[axis])
      result[axis] = position[axis] * shape::less(1, source[axis]);
  }
  return result;
}

Position result_position(const Node& node, const Position& position) {
  if (node.is<Reshape>()) return reshaped(position, node.operands[0]->shape, node.shape);
  Position result;
  for (const int axis : node.as<Transpose>()->order) result.push_back(position[axis]);
  return result;
}

Dim stored_offset(const Position& position, const Dims& shape, const std::optional<Columns>& columns) {
  if (!columns) return flatten(position, shape);
  Dims wide = shape;
  wide.back() = columns->pitch;
  return flatten(position, wide) + columns->first;
}

Dim Strided::offset_of(const Position& position) const {
  Dim result = offset;
  for (std::size_t axis = 0; axis < position.size(); ++axis) result = result + position[axis] * strides[axis];
  return recombine(result);
}

std::vector<Strided> views_of(Edge x, const std::function<std::optional<Columns>(Edge)>& columns_of) {
  Position own;
  for (const Dim& size : x->shape) own.push_back(index_symbol(static_cast<int>(own.size()), "i", size));
  std::vector<Strided> views;
  Position position = own;
  int reshapes = 0;
  for (Edge node = x;; node = node->operands[0]) {
    if (auto view = as_strided(node, stored_offset(position, node->shape, columns_of(node)), own))
      views.push_back(std::move(*view));
    if (node->is<Reshape>() && ++reshapes > max_nested_reshapes) return views;
    if (node->is<Reshape, Transpose, Slice>()) {
      position = operand_position(*node, position);
    } else if (!node->is_map(Opcode::cast) || !is_float(node->operands[0]->type) ||
               (node->type != x->type && (node->type != DataType::fp32 || x->type == DataType::fp64))) {
      return views;
    }
  }
}

}  // namespace stoker::codegen::cuda
