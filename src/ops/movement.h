#pragma once

#include <optional>

#include "ops/common.h"

namespace stoker::ops {

// ---- Making tensors

Edge full(Graph& graph, DataType type, const Dims& shape, double value);
inline Edge zeros(Graph& graph, DataType type, const Dims& shape) { return full(graph, type, shape, 0); }
/// The int64 positions along an axis of `x`, in a tensor of its rank whose other dimensions are 1.
Edge positions(Edge x, int axis);
/// The diagonal that each element of the matrices `x` lies on: 0 for the main one, and positive above it.
Edge diagonal_numbers(Edge x);
/// From `start`, by `step`, stopping before `limit`. All three are scalars of one type.
Edge range(Edge start, Edge limit, Edge step);

// ---- Shapes

/// The axes from `first` up to `end`.
Axes axis_range(int first, int end);
/// Counted from the start, in the order given. None may repeat.
Axes normalize_axes(const Integers& axes, int rank);
/// The dimensions of `x` from axis `first` up to `end`.
Dims sizes(Edge x, int first, int end);
Dims join(Dims a, const Dims& b);

/// The size that makes `others` hold as many elements as `x`.
Dim remaining_size(Edge x, const Dims& others);
/// Replaces the axes from `first` up to `end` by others with as many elements.
Edge reshape_axes(Edge x, int first, int end, const Dims& replacement);
/// Merges the axes from `first` up to `end` into one.
Edge flatten(Edge x, int first, int end);
inline Edge flatten(Edge x) { return flatten(x, 0, x->rank()); }
inline Edge unflatten(Edge x, int axis, const Dims& parts) {
  return reshape_axes(x, axis_of(x, axis), axis_of(x, axis) + 1, parts);
}
Edge squeeze(Edge x, const Axes& axes);
/// `axes` are those of the result.
Edge unsqueeze(Edge x, const Axes& axes);
/// Lays a vector, or one element, along `axis` of a tensor of this rank.
Edge along(Edge vector, int axis, int rank);
/// Swaps the last two axes.
inline Edge transpose_matrix(Edge x) { return move_axis(x, -1, -2); }
/// Broadcasts in both directions: a 1 in `shape` keeps the dimension of `x`.
Edge expand(Edge x, const Dims& shape);

// ---- Parts

/// The positions that a slice takes from an axis.
struct Span {
  Dim start, count;
  std::int64_t step;
};

/// Those of Python's [start:end:step].
Span resolve_range(const Dim& length, const Dim& start, const Dim& end, std::int64_t step);
/// A position counted from the start. The run fails if it is out of range.
Dim resolve_index(Graph& graph, const Dim& length, const Dim& position);
/// A copy of `x` in which the slice from `start` on, by a positive step, is `elements`.
Edge replace_slice(Edge x, int axis, const Dim& start, std::int64_t step, Edge elements);

/// As Python's x[start:end:step] along one axis.
Edge slice_range(Edge x, int axis, const Dim& start, const Dim& end, std::int64_t step = 1);
/// One position of an axis, which is dropped. A negative one counts from the end.
Edge index_axis(Edge x, int axis, const Dim& position);
/// The same for the first axis, at a position that is sure to be within it.
inline Edge row(Edge x, const Dim& position) { return squeeze(slice_axis(x, 0, position, 1), {0}); }
Edge flip(Edge x, int axis);
Edges split(Edge x, int axis, const Dims& lengths);
/// Into `count` parts of one length, of which the last ones may fall short.
Edges chunk(Edge x, int axis, std::int64_t count);
Edge stack(Edges parts, int axis);
Edge tile(Edge x, const Dims& repeats);
/// Repeats each element along an axis.
Edge repeat_each(Edge x, int axis, const Dim& times);

/// Negative amounts crop.
Edge pad_axis(Edge x, int axis, const Dim& before, const Dim& after, double fill = 0);
enum class Border : std::uint8_t { edge, reflect, wrap };
/// Pads an axis with elements of `x`.
Edge extend_axis(Edge x, int axis, const Dim& before, const Dim& after, Border border);

/// Zeroes what lies below (if `upper`) or above the diagonal at the int64 scalar `offset`.
Edge triangle(Edge x, Edge offset, bool upper);

/// From [N, C * block * block, H, W] to [N, C, H * block, W * block]. If `channels_first`, C is the
/// slowest part of the deep axis, else the fastest.
Edge depth_to_space(Edge x, std::int64_t block, bool channels_first);
/// The reverse.
Edge space_to_depth(Edge x, std::int64_t block, bool channels_first = false);

}  // namespace stoker::ops
