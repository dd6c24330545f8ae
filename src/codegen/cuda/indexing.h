#pragma once

// Positions within tensors, as expressions. Movement costs only the arithmetic that survives simplification.

#include <functional>
#include <optional>

#include "ir/graph.h"

namespace stoker::codegen::cuda {

/// Each reshape that does not cancel nests a position's formula one level deeper.
inline constexpr int max_nested_reshapes = 12;

/// One coordinate for each axis.
using Position = Dims;

/// A symbol that runs from 0 to below `extent`, or 0 where that is all it can be. A graph's symbols have
/// other ids.
Dim index_symbol(int number, std::string name, const Dim& extent);
bool has_index(const Dim& dim);

Dim flatten(const Position& position, const Dims& shape);
Position unflatten(const Dim& offset, const Dims& shape);

/// Where an operand that repeats along its dimensions of 1 is read.
Position repeated_position(const Position& position, const Dims& operand_shape);
/// Where a Reshape, Transpose, Slice or Broadcast reads its operand.
Position operand_position(const ir::Node& node, const Position& position);
/// Where a Reshape or Transpose puts its operand's element.
Position result_position(const ir::Node& node, const Position& position);

/// How a stored tensor lies in its buffer: densely, or as some of the columns of a wider tensor.
struct Columns {
  Dim first, pitch;
};

Dim stored_offset(const Position& position, const Dims& shape, const std::optional<Columns>& columns);

/// The elements of a stored tensor at offset + position * strides.
struct Strided {
  ir::Edge base;
  Dim offset;
  Dims strides;

  Dim offset_of(const Position& position) const;
};

/// `x` as a view of each node that it is a reshape, transpose, slice or float cast of, where strides can
/// describe that. The first is `x` itself.
std::vector<Strided> views_of(ir::Edge x, const std::function<std::optional<Columns>(ir::Edge)>& columns_of);

}  // namespace stoker::codegen::cuda
