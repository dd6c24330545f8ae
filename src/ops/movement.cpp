#include "ops/movement.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/elementwise.h"
#include "ops/known.h"

namespace stoker::ops {
namespace {

// Where a slice's bound lies, kept within `low` and `high`.
Dim resolve_bound(const Dim& bound, const Dim& length, const Dim& low, const Dim& high) {
  if (bound.is_constant() && !length.is_constant()) {
    // Exporters write "to the end" as the largest int32 or int64. Taken at its word, that would put a
    // minimum into every shape downstream.
    constexpr std::int64_t largest_int32 = std::numeric_limits<std::int32_t>::max();
    constexpr std::int64_t beyond_memory = std::int64_t{1} << 48;
    if (bound.value() == largest_int32 || bound.value() >= beyond_memory) return high;
    if (bound.value() <= -beyond_memory) return low;
  }
  return select(less(bound, 0), min(max(bound + length, low), high), min(bound, high));
}

}  // namespace

Edge full(Graph& graph, DataType type, const Dims& shape, double value) {
  return broadcast(number(graph, type, value), shape);
}

Edge positions(Edge x, int axis) { return along(iota(*x->graph, size(x, axis)), axis, x->rank()); }

Edge range(Edge start, Edge limit, Edge step) {
  Graph& graph = *start->graph;
  Dim count;
  if (is_float(start->type)) {
    const auto precise = [](Edge x) { return cast(x, DataType::fp64); };
    const Edge steps = ceil((precise(limit) - precise(start)) / precise(step));
    count = max(size_from(steps), 0);
  } else {
    const Dim stride = size_from(step);
    require(graph, 1 - equal(stride, 0), "a range's step is 0");
    count = max(-((size_from(start) - size_from(limit)) / stride), 0);
  }
  Edge values = cast(iota(graph, count), widen(start)->type);
  if (uniform_value(step) != 1) values = values * widen(step);
  if (uniform_value(start) != 0) values = values + widen(start);
  return cast(values, start->type);
}

Axes axis_range(int first, int end) {
  Axes axes(std::max(end - first, 0));
  std::ranges::iota(axes, first);
  return axes;
}

Axes normalize_axes(const Integers& axes, int rank) {
  Axes result;
  for (const std::int64_t given : axes) {
    const int axis = ir::normalize_axis(given, rank);
    expect(!std::ranges::contains(result, axis), "axis {} is given twice", axis);
    result.push_back(axis);
  }
  return result;
}

Dims sizes(Edge x, int first, int end) {
  expect(0 <= first && first <= end && end <= x->rank(), "a tensor of shape {} has too few axes",
         to_string(x->shape));
  return {x->shape.begin() + first, x->shape.begin() + end};
}

Dims join(Dims a, const Dims& b) {
  a.append_range(b);
  return a;
}

Dim remaining_size(Edge x, const Dims& others) {
  // Cancelling first keeps the expression short, and gives an answer where a shared dimension is 0.
  Dims left = x->shape;
  Dim divisor = 1;
  for (const Dim& dim : others) {
    const auto same = std::ranges::find(left, dim);
    if (same == left.end()) {
      divisor = divisor * dim;
    } else {
      left.erase(same);
    }
  }
  return shape::product(left) / divisor;
}

Edge reshape_axes(Edge x, int first, int end, const Dims& replacement) {
  return reshape(x, join(join(sizes(x, 0, first), replacement), sizes(x, end, x->rank())));
}

Edge flatten(Edge x, int first, int end) {
  return reshape_axes(x, first, end, {shape::product(sizes(x, first, end))});
}

Edge squeeze(Edge x, const Axes& axes) {
  const Axes dropped = normalize_axes({axes.begin(), axes.end()}, x->rank());
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (!std::ranges::contains(dropped, axis)) {
      shape.push_back(x->shape[axis]);
    } else if (x->shape[axis] != 1) {
      require(*x->graph, equal(x->shape[axis], 1),
              fmt::format("axis {} of {} must have size 1 to be squeezed", axis, to_string(x->shape)));
    }
  }
  return reshape(x, shape);
}

Edge unsqueeze(Edge x, const Axes& axes) {
  Axes added = normalize_axes({axes.begin(), axes.end()}, x->rank() + static_cast<int>(axes.size()));
  std::ranges::sort(added);
  Dims shape = x->shape;
  for (const int axis : added) shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

Edge along(Edge vector, int axis, int rank) {
  Dims shape(rank, 1);
  shape[ir::normalize_axis(axis, rank)] = vector->elements();
  return reshape(vector, shape);
}

Edge expand(Edge x, const Dims& shape) { return broadcast(x, broadcast_shape(*x->graph, shape, x->shape)); }

Span resolve_range(const Dim& length, const Dim& start, const Dim& end, std::int64_t step) {
  expect(step != 0, "a slice's step is 0");
  // No axis is this long, so a longer step takes one element just the same, and index sums stay in range.
  constexpr std::int64_t longest_step = std::int64_t{1} << 48;
  step = std::clamp(step, -longest_step, longest_step);
  if (step > 0) {
    const Dim first = resolve_bound(start, length, 0, length);
    const Dim last = resolve_bound(end, length, 0, length);
    // The last few elements are counted in the form that broadcasting can see through.
    const bool is_tail = start.bounds().max < 0 && last == length;
    return {first, max(ceil_div(is_tail ? min(length, -start) : last - first, step), 0), step};
  }
  const Dim first = resolve_bound(start, length, 0, length - 1);
  const Dim count = ceil_div(first - resolve_bound(end, length, -1, length - 1), -step);
  return {first, max(count, 0), step};
}

Dim resolve_index(Graph& graph, const Dim& length, const Dim& position) {
  require(
      graph, less(position, length) * less_equal(-length, position),
      fmt::format("index {} is out of range for an axis of size {}", to_string(position), to_string(length)));
  return select(less(position, 0), position + length, position);
}

Edge replace_slice(Edge x, int axis, const Dim& start, std::int64_t step, Edge elements) {
  const Dim count = size(elements, axis);
  if (step == 1) {
    const Dim end = start + count;
    return concat(
        Edges{slice_axis(x, axis, 0, start), elements, slice_axis(x, axis, end, size(x, axis) - end)}, axis);
  }
  const Edge steps = along(iota(*x->graph, count), axis, x->rank());
  return scatter(x, steps * dim_like(steps, step) + dim_like(steps, start), elements, axis);
}

Edge slice_range(Edge x, int axis, const Dim& start, const Dim& end, std::int64_t step) {
  const Span span = resolve_range(size(x, axis), start, end, step);
  return slice_axis(x, axis, span.start, span.count, span.step);
}

Edge index_axis(Edge x, int axis, const Dim& position) {
  return squeeze(slice_axis(x, axis, resolve_index(*x->graph, size(x, axis), position), 1), {axis});
}

Edge flip(Edge x, int axis) {
  const Dim& length = size(x, axis);
  return length == 1 ? x : slice_axis(x, axis, length - 1, length, -1);
}

Edges split(Edge x, int axis, const Dims& lengths) {
  Dim total = 0;
  for (const Dim& length : lengths) {
    require(*x->graph, less_equal(0, length), "a part has a negative length");
    total = total + length;
  }
  require(*x->graph, equal(total, size(x, axis)),
          fmt::format("parts of lengths {} do not make up {}", to_string(lengths), to_string(size(x, axis))));
  Edges parts;
  Dim start = 0;
  for (const Dim& length : lengths) {
    parts.push_back(slice_axis(x, axis, start, length));
    start = start + length;
  }
  return parts;
}

Edges chunk(Edge x, int axis, std::int64_t count) {
  expect(count > 0, "cannot split into {} parts", count);
  const Dim& total = size(x, axis);
  const Dim length = ceil_div(total, count);
  Edges parts;
  for (std::int64_t i = 0; i < count; ++i) {
    const Dim start = min(length * i, total);
    parts.push_back(slice_axis(x, axis, start, min(length, total - start)));
  }
  return parts;
}

Edge stack(Edges parts, int axis) {
  for (Edge& part : parts) part = unsqueeze(part, {axis});
  return concat(std::move(parts), axis);
}

Edge tile(Edge x, const Dims& repeats) {
  expect(std::ssize(repeats) == x->rank(), "{} repeats are given for rank {}", repeats.size(), x->rank());
  Dims spaced, repeated, result;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (repeats[axis] != 1) {
      spaced.emplace_back(1);
      repeated.push_back(repeats[axis]);
    }
    spaced.push_back(x->shape[axis]);
    repeated.push_back(x->shape[axis]);
    result.push_back(repeats[axis] * x->shape[axis]);
  }
  return reshape(broadcast(reshape(x, spaced), repeated), result);
}

Edge repeat_each(Edge x, int axis, const Dim& times) {
  if (times == 1) return x;
  axis = axis_of(x, axis);
  const Edge spaced = unsqueeze(x, {axis + 1});
  Dims shape = spaced->shape;
  shape[axis + 1] = times;
  return flatten(broadcast(spaced, shape), axis, axis + 2);
}

Edge pad_axis(Edge x, int axis, const Dim& before, const Dim& after, double fill) {
  Dims befores(x->rank(), 0), afters(x->rank(), 0);
  befores[axis_of(x, axis)] = before;
  afters[axis_of(x, axis)] = after;
  return pad(x, befores, afters, number_like(x, fill));
}

Edge extend_axis(Edge x, int axis, const Dim& before, const Dim& after, Border border) {
  if (before == 0 && after == 0) return x;
  x = pad_axis(x, axis, min(before, 0), min(after, 0));
  const Dim length = size(x, axis);
  Edge index = iota(*x->graph, length + max(before, 0) + max(after, 0));
  index = index - dim_like(index, max(before, 0));
  if (border == Border::edge) {
    index = minimum(maximum(index, 0), dim_like(index, length - 1));
  } else if (border == Border::wrap) {
    index = floor_mod(index, dim_like(index, length));
  } else {
    const Edge period = dim_like(index, max(2 * (length - 1), 1));
    index = ir::map(Opcode::rem, {abs(index), period});
    index = minimum(index, period - index);
  }
  return gather(x, along(index, axis, x->rank()), axis);
}

Edge diagonal_numbers(Edge x) { return positions(x, -1) - positions(x, -2); }

Edge triangle(Edge x, Edge offset, bool upper) {
  const Edge diagonal = diagonal_numbers(x);
  return keep_if(upper ? greater_equal(diagonal, offset) : less_equal(diagonal, offset), x);
}

Edge depth_to_space(Edge x, std::int64_t block, bool channels_first) {
  expect_rank(x, 4, "the input");
  expect(block > 0, "the block size is {}", block);
  const Dim channels = size(x, 1) / block / block;
  const Edge blocks = channels_first
                          ? transpose(unflatten(x, 1, {channels, block, block}), {0, 1, 4, 2, 5, 3})
                          : transpose(unflatten(x, 1, {block, block, channels}), {0, 3, 4, 1, 5, 2});
  return reshape_axes(blocks, 2, 6, {size(x, 2) * block, size(x, 3) * block});
}

Edge space_to_depth(Edge x, std::int64_t block, bool channels_first) {
  expect_rank(x, 4, "the input");
  expect(block > 0, "the block size is {}", block);
  const Edge blocks = reshape_axes(x, 2, 4, {size(x, 2) / block, block, size(x, 3) / block, block});
  return flatten(transpose(blocks, channels_first ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4}), 1, 4);
}

}  // namespace stoker::ops
