#include "ops/movement.h"

#include <algorithm>
#include <array>

#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/reduction.h"
#include "ops/selection.h"

namespace stoker::torch {
namespace {

// ---- Joining

Edges promoted_parts(Call& in) {
  Edges parts = in.edges("tensors");
  expect(!parts.empty(), "the list is empty");
  DataType type = parts.front()->type;
  for (const Edge part : parts) type = promote_types(type, part->type);
  for (Edge& part : parts) part = cast(part, type);
  return parts;
}

Edge concatenate(Call& in) {
  Edges parts = promoted_parts(in);
  // An empty vector goes with any shape.
  const Edge first = parts.front();
  std::erase_if(parts, [](Edge part) { return part->shape == Dims{0}; });
  return parts.empty() ? first : concat(parts, ops::axis_of(parts.front(), in.integer("dim", 0)));
}

Edge stack(Call& in) {
  const Edges parts = promoted_parts(in);
  return ops::stack(parts, ir::normalize_axis(in.integer("dim", 0), parts.front()->rank() + 1));
}

template <int Rank>
Edge stack_along(Call& in) {
  Edges parts = promoted_parts(in);
  for (Edge& part : parts) part = with_rank(part, std::max(part->rank(), Rank));
  return concat(parts, Rank == 1 && parts.front()->rank() > 1 ? 1 : 0);
}

Edge stack_columns(Call& in) {
  Edges parts = promoted_parts(in);
  for (Edge& part : parts) part = part->rank() < 2 ? ops::along(part, 0, 2) : part;
  return concat(parts, 1);
}

Edge block_diagonal(Call& in) {
  Edges parts = promoted_parts(in);
  Dim width = 0, start = 0;
  for (Edge& part : parts) width = width + ops::size(part = with_rank(part, 2), 1);
  for (Edge& part : parts) {
    const Dim before = std::exchange(start, start + ops::size(part, 1));
    part = ops::pad_axis(part, 1, before, width - start);
  }
  return concat(parts, 0);
}

Edge pad_and_stack(Call& in) {
  Edges parts = promoted_parts(in);
  Dim longest = 0;
  for (const Edge part : parts) longest = max(longest, ops::size(part, 0));
  for (Edge& part : parts) {
    const Dim missing = longest - part->shape[0];
    const Dim before = in.text("padding_side") == "left" ? missing : 0;
    part = ops::pad_axis(part, 0, before, missing - before, in.real("padding_value", 0));
  }
  return ops::stack(parts, in.flag("batch_first") ? 0 : 1);
}

Value broadcast_together(Call& in, const Edges& parts) {
  Dims shape;
  for (const Edge part : parts) shape = broadcast_shape(in.graph(), shape, part->shape);
  Values results;
  for (const Edge part : parts) results.emplace_back(broadcast(part, shape));
  return List(std::move(results));
}

Value broadcast_tensors(Call& in) { return broadcast_together(in, in.edges("tensors")); }

/// Vector i lies along axis i, but the first two trade axes if `swaps`.
Value grid_of(Call& in, Edges vectors, bool swaps) {
  const int rank = static_cast<int>(vectors.size());
  for (int i = 0; i < rank; ++i)
    vectors[i] = ops::along(vectors[i], swaps && rank > 1 && i < 2 ? 1 - i : i, rank);
  return broadcast_together(in, vectors);
}

Value meshgrid(Call& in) { return grid_of(in, in.edges("tensors"), in.text("indexing", "ij") == "xy"); }

Edge cartesian_product(Call& in) {
  const Value grid = grid_of(in, promoted_parts(in), false);
  Edges columns;
  for (const Value& part : *grid.items()) columns.push_back(ops::flatten(in.tracer().edge_of(part)));
  return columns.size() == 1 ? columns[0] : ops::stack(columns, 1);
}

// ---- Repeating and turning

Edge tile(Call& in) {
  Dims repeats = in.extents("repeats");
  const int rank = std::max(static_cast<int>(repeats.size()), in.tensor().rank());
  repeats.insert(repeats.begin(), rank - repeats.size(), 1);
  return ops::tile(with_rank(in.self(), rank), repeats);
}

Edge repeated_positions(Call& in, Edge counts) {
  counts = cast(counts, DataType::int64);
  const Dim total = in.has("output_size") ? in.extents("output_size").at(0)
                                          : ops::extents_from(ops::sum(counts, {0})).at(0);
  return ops::repeated_positions(counts, total);
}

Edge repeat_each(Call& in) {
  if (!in.has("repeats")) return cast(repeated_positions(in, in.self()), in.tensor().type());
  const Edge x = in.has("dim") ? in.self() : ops::flatten(in.self());
  const int axis = in.axis("dim", 0);
  if (in.edge("repeats")->elements() == 1) return ops::repeat_each(x, axis, in.extents("repeats").at(0));
  return ops::take(x, repeated_positions(in, in.edge("repeats")), axis);
}

Value flip(Call& in) {
  Edge x = in.self();
  for (const int axis : in.axes("dims")) x = ops::flip(x, axis);
  return laid_out(x, order_like({in.tensor()}, x->rank()));
}

template <int Axis>
Edge flip_axis(Call& in) {
  return ops::flip(in.self(), Axis);
}

Edge rotate(Call& in) {
  const Axes plane = in.has("dims") ? in.axes("dims") : Axes{0, 1};
  Edge x = in.self();
  expect(plane.size() == 2 && x->rank() >= 2, "it takes two axes");
  Axes swapped = ops::axis_range(0, x->rank());
  std::swap(swapped[plane[0]], swapped[plane[1]]);
  for (std::int64_t turns = in.integer("k", 1) & 3; turns > 0; --turns)
    x = transpose(ops::flip(x, plane[1]), swapped);
  return x;
}

Edge roll_axis(Edge x, int axis, const Dim& shift) {
  const Dim length = ops::size(x, axis);
  const Dim moved = shift % max(length, 1);
  return concat(Edges{slice_axis(x, axis, length - moved, moved), slice_axis(x, axis, 0, length - moved)},
                axis);
}

Edge roll(Call& in) {
  const Dims shifts = in.dims("shifts");
  const Integers axes = in.integers("dims");
  expect(shifts.size() == std::max<std::size_t>(axes.size(), 1), "the shifts and the axes differ in number");
  Edge x = in.self();
  if (axes.empty()) return reshape(roll_axis(ops::flatten(x), 0, shifts[0]), x->shape);
  for (std::size_t i = 0; i < axes.size(); ++i) x = roll_axis(x, ops::axis_of(x, axes[i]), shifts[i]);
  return x;
}

template <int Direction>
Edge shift_spectrum(Call& in) {
  Edge x = in.self();
  for (const int axis : in.has("dim") ? in.axes() : ops::axis_range(0, x->rank()))
    x = roll_axis(x, axis, ops::size(x, axis) / 2 * Direction);
  return x;
}

Edge fill_diagonal(Call& in) {
  const Edge x = in.self();
  support_only(x->rank() == 2 && !in.flag("wrap"), "any but a matrix's one diagonal");
  return select(ops::equal(ops::diagonal_numbers(x), 0), in.as("value", x->type), x);
}

// ---- Padding. The amounts come in pairs, from the last axis back.

Edge pad_with(Call& in, std::optional<ops::Border> border) {
  Edge x = in.self();
  const Dims amounts = in.dims("pad");
  expect(amounts.size() % 2 == 0 && std::ssize(amounts) <= 2 * std::int64_t{x->rank()},
         "{} amounts do not fit rank {}", amounts.size(), x->rank());
  Dims before(x->rank(), 0), after(x->rank(), 0);
  for (std::size_t i = 0; i < amounts.size(); ++i)
    (i % 2 == 0 ? before : after)[x->rank() - 1 - i / 2] = amounts[i];
  if (!border) return pad(x, before, after, in.has("value") ? in.as("value", x->type) : number_like(x, 0));
  for (int axis = 0; axis < x->rank(); ++axis)
    x = ops::extend_axis(x, axis, before[axis], after[axis], *border);
  return x;
}

template <ops::Border Border>
Edge extend(Call& in) {
  return pad_with(in, Border);
}

Edge pad_in_mode(Call& in) {
  const std::string_view mode = in.text("mode", "constant");
  if (mode == "constant") return pad_with(in, std::nullopt);
  expect(mode == "reflect" || mode == "replicate" || mode == "circular", "the mode is \"{}\"", mode);
  return pad_with(in, mode == "reflect"     ? ops::Border::reflect
                      : mode == "replicate" ? ops::Border::edge
                                            : ops::Border::wrap);
}

// ---- Matrices and images

template <bool Upper>
Edge triangle(Call& in) {
  return ops::triangle(in.self(), dim_value(in.graph(), in.dim("diagonal", 0)), Upper);
}

Edge diagonal_matrix(Call& in) {
  const Edge x = in.self();
  const Dim offset = in.dim("offset", 0);
  const Edge rows = broadcast(ops::unsqueeze(x, {-1}), ops::join(x->shape, {ops::size(x, -1)}));
  const Edge square = ops::keep_if(ops::equal(ops::diagonal_numbers(rows), 0), rows);
  support_only(ops::axis_of(square, in.integer("dim1", -2)) == x->rank() - 1 &&
                   ops::axis_of(square, in.integer("dim2", -1)) == x->rank(),
               "a diagonal in other axes than the last two");
  const Dim above = max(offset, 0), below = max(-offset, 0);
  return ops::pad_axis(ops::pad_axis(square, -1, above, below), -2, below, above);
}

template <bool ToSpace>
Edge shuffle_pixels(Call& in) {
  const Edge x = in.self();
  const std::int64_t block = in.integer("factor");
  const Edge images = ops::flatten(x, 0, x->rank() - 3);
  const Edge y =
      ToSpace ? ops::depth_to_space(images, block, true) : ops::space_to_depth(images, block, true);
  return ops::unflatten(y, 0, ops::sizes(x, 0, x->rank() - 3));
}

Edge shuffle_channels(Call& in) {
  const Dim groups = in.dim("groups");
  const Edge grouped = ops::unflatten(in.self(), 1, {groups, ops::size(in.self(), 1) / groups});
  return reshape(move_axis(grouped, 1, 2), in.tensor().shape());
}

constexpr auto table = std::to_array<Operator>({
    {"block_diag", "tensors", block_diagonal},
    {"broadcast_tensors", "tensors", broadcast_tensors},
    {"cartesian_prod", "tensors", cartesian_product},
    {"cat concat concatenate", "tensors dim", concatenate},
    {"channel_shuffle", "self groups", shuffle_channels},
    {"column_stack", "tensors", stack_columns},
    {"constant_pad_nd", "self pad value", pad_in_mode},
    {"diag_embed", "self offset dim1 dim2", diagonal_matrix, "In the last two axes."},
    {"fft_fftshift", "self dim", shift_spectrum<1>},
    {"fft_ifftshift", "self dim", shift_spectrum<-1>},
    {"fill_diagonal", "self value wrap", fill_diagonal, "Of a matrix, without `wrap`."},
    {"flip", "self dims", flip},
    {"fliplr", "self", flip_axis<1>},
    {"flipud", "self", flip_axis<0>},
    {"hstack", "tensors", stack_along<1>},
    {"meshgrid", "tensors * indexing", meshgrid},
    {"pad", "self pad mode value", pad_in_mode},
    {"pad_sequence", "tensors batch_first padding_value padding_side", pad_and_stack},
    {"pixel_shuffle", "self factor", shuffle_pixels<true>},
    {"pixel_unshuffle", "self factor", shuffle_pixels<false>},
    {"reflection_pad1d reflection_pad2d reflection_pad3d", "self pad", extend<ops::Border::reflect>},
    {"repeat tile", "self repeats", tile},
    {"repeat_interleave", "self repeats dim * output_size", repeat_each,
     "Sized by data, for a tensor of repeats."},
    {"replication_pad1d replication_pad2d replication_pad3d", "self pad", extend<ops::Border::edge>},
    {"roll", "self shifts dims", roll},
    {"rot90", "self k dims", rotate},
    {"stack", "tensors dim", stack},
    {"tril", "self diagonal", triangle<false>},
    {"triu", "self diagonal", triangle<true>},
    {"vstack", "tensors", stack_along<2>},
});

}  // namespace

Table movement_operators() { return table; }

}  // namespace stoker::torch
