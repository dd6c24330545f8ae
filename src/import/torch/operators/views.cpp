// Operators whose results share their operand's storage.

#include <algorithm>
#include <array>

#include "import/torch/aten.h"
#include "import/torch/operators.h"
#include "import/torch/strides.h"
#include "import/torch/types.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/sweep.h"

namespace stoker::torch {
namespace {

// Reading it once reports bad arguments where they are given.
Tensor view_of(Call& in, const Tensor& source, View view, Dims strides) {
  Dims shape = view.read(in.tracer().read(source))->shape;
  return {source, std::move(view), std::move(shape), std::move(strides)};
}

Edge restore_shape(Edge source, Edge elements) { return reshape(elements, source->shape); }

// ---- Another shape

Tensor reshaped(Call& in, const Tensor& x, const Dims& shape, bool must_share = true) {
  const Edge result = reshape(in.tracer().read(x), shape);
  const std::optional<Dims> strides = reshaped_strides(x, shape);
  if (!strides && !must_share) return Tensor(result);
  return {x,
          {[shape](Edge source) { return reshape(source, shape); }, restore_shape},
          shape,
          strides.value_or(contiguous_strides(shape))};
}

// Works out the size that is given as -1.
Dims completed(Call& in, Dims shape, Edge whole) {
  for (Dim& size : shape) {
    if (size.bounds().min < 0 && size.hint() == -1 && in.tracer().assume(equal(size, -1))) size = -1;
    if (size == -1) continue;
    require(in.graph(), less_equal(0, size), "a size is negative");
    size = max(size, 0);
  }
  const auto unknown = std::ranges::find(shape, Dim(-1));
  if (unknown == shape.end()) return shape;
  Dims others = shape;
  expect(std::erase(others, -1) == 1, "only one size may be -1");
  *unknown = ops::remaining_size(whole, others);
  return shape;
}

Dims requested_shape(Call& in) {
  return in.has("other") ? in.tensor("other").shape() : completed(in, in.dims("size"), in.self());
}

Value reshape_or_copy(Call& in) { return reshaped(in, in.tensor(), requested_shape(in), false); }

Value view(Call& in) {
  if (!in.value("size").is<Dim>()) return reshaped(in, in.tensor(), requested_shape(in));
  const DataType type = from_scalar_type(in.integer("size"));
  support_only(size_of(type) == size_of(in.tensor().type()), "a view as a type of another size");
  return bitcast(in.self(), type);
}

Value flatten(Call& in) {
  const Edge x = with_rank(in.self(), std::max(in.tensor().rank(), 1));
  return reshaped(in, in.tensor(),
                  ops::flatten(x, in.axis("start_dim", 0), in.axis("end_dim", -1) + 1)->shape, false);
}

Value unflatten(Call& in) {
  const Dims parts = completed(in, in.dims("sizes"), iota(in.graph(), ops::size(in.self(), in.axis())));
  return reshaped(in, in.tensor(), ops::unflatten(in.self(), in.axis(), parts)->shape);
}

Value squeeze(Call& in) {
  const Edge x = in.self();
  Axes axes = in.has("dim") ? in.axes() : ops::axis_range(0, x->rank());
  std::erase_if(axes, [&](int axis) { return !in.tracer().assume(equal(x->shape[axis], 1)); });
  return reshaped(in, in.tensor(), ops::squeeze(x, axes)->shape);
}

Value unsqueeze(Call& in) {
  const int axis = ir::normalize_axis(in.integer("dim"), in.tensor().rank() + 1);
  return reshaped(in, in.tensor(), ops::unsqueeze(in.self(), {axis})->shape);
}

template <int Rank>
Value with_at_least(Call& in) {
  const Edge x = with_rank(in.self(), std::max(in.tensor().rank(), std::min(Rank, 2)));
  return reshaped(in, in.tensor(), x->rank() < Rank ? ops::join(x->shape, {1}) : x->shape);
}

Value alias(Call& in) { return in.tensor(); }
Value another_handle(Call& in) { return reshaped(in, in.tensor(), in.tensor().shape()); }

// ---- Another order

Tensor permuted(Call& in, const Axes& order) {
  Dims strides;
  for (const int axis : order) strides.push_back(in.tensor().strides()[axis]);
  const auto write = [order](Edge /*source*/, Edge elements) {
    return transpose(elements, ir::inverse(order));
  };
  return view_of(in, in.tensor(), {[order](Edge source) { return transpose(source, order); }, write},
                 strides);
}

Value permute(Call& in) { return permuted(in, in.axes("dims")); }

Value swap_axes(Call& in) {
  Axes order = ops::axis_range(0, in.tensor().rank());
  const int first = in.axis("dim0", order.size() < 2 ? 0 : -2), second = in.axis("dim1", -1);
  if (first != second) std::swap(order[first], order[second]);
  return permuted(in, order);
}

Value reverse_axes(Call& in) {
  const Axes order = ops::axis_range(0, in.tensor().rank());
  return permuted(in, {order.rbegin(), order.rend()});
}

Value move_axes(Call& in) {
  const Axes from = in.axes("source"), to = in.axes("destination");
  expect(from.size() == to.size(), "there are {} sources and {} destinations", from.size(), to.size());
  Axes order(in.tensor().rank(), -1);
  for (std::size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    if (!std::ranges::contains(from, axis)) *std::ranges::find(order, -1) = axis;
  }
  return permuted(in, order);
}

// ---- Parts

Tensor part_of(Call& in, int axis, const Dim& start, const Dim& length, std::int64_t step = 1) {
  Dims strides = in.tensor().strides();
  strides[ops::axis_of(in.self(), axis)] = strides[ops::axis_of(in.self(), axis)] * step;
  return view_of(
      in, in.tensor(),
      {[=](Edge source) { return slice_axis(source, axis, start, length, step); },
       [=](Edge source, Edge elements) { return ops::replace_slice(source, axis, start, step, elements); }},
      strides);
}

Value slice(Call& in) {
  const int axis = in.axis("dim", 0);
  const ops::Span span = ops::resolve_range(ops::size(in.self(), axis), in.dim("start", 0),
                                            in.dim("end", ops::size(in.self(), axis)), in.integer("step", 1));
  expect(span.step > 0, "the step must be positive");
  return part_of(in, axis, span.start, span.count, span.step);
}

Value narrow(Call& in) {
  const Dim whole = ops::size(in.self(), in.axis());
  const Dim start = select(less(in.dim("start"), 0), in.dim("start") + whole, in.dim("start"));
  const Dim length = in.extents("length").at(0);
  require(in.graph(), less_equal(0, start) * less_equal(start + length, whole),
          "the part lies beyond the axis");
  return part_of(in, in.axis(), start, length);
}

Tensor position_of(Call& in, int axis, const Dim& position) {
  const Tensor part =
      part_of(in, axis, ops::resolve_index(in.graph(), ops::size(in.self(), axis), position), 1);
  return reshaped(in, part, ops::squeeze(in.tracer().read(part), {axis})->shape);
}

Value select_position(Call& in) {
  const int axis = ops::axis_of(in.self(), in.integer("dim"));
  const Edge index = in.as("index", DataType::int64);
  if (in.value("index").is<Dim>() || known_dims(index)) return position_of(in, axis, in.dim("index"));
  // A position that comes from data is gathered, so that the run need not wait for it.
  Dims strides = in.tensor().strides();
  strides.erase(strides.begin() + axis);
  Tracer& tracer = in.tracer();
  const auto read = [&tracer, index, axis](Edge source) {
    return ops::take(source, reshape(tracer.local(index), {}), axis);
  };
  return view_of(in, in.tensor(), {read}, strides);
}

std::int64_t count_of_parts(Call& in, const Dim& count) {
  constexpr std::int64_t most_parts = 1 << 16;
  const std::int64_t known = in.tracer().known_integer(count, "the number of parts");
  expect(known >= 0, "there are {} parts", known);
  support_only(known <= most_parts, "a list of more than 65536 parts");
  return known;
}

Value unbind(Call& in) {
  const int axis = in.axis("dim", 0);
  Values parts(count_of_parts(in, ops::size(in.self(), axis)));
  for (std::int64_t i = 0; i < std::ssize(parts); ++i) parts[i] = position_of(in, axis, i);
  return List(std::move(parts));
}

Value parts_of(Call& in, const Dims& lengths) {
  const int axis = in.axis("dim", 0);
  Values parts;
  Dim start = 0;
  for (const Edge part : ops::split(in.self(), axis, lengths)) {
    parts.emplace_back(part_of(in, axis, start, part->shape[axis]));
    start = start + part->shape[axis];
  }
  return List(std::move(parts));
}

Dim split_length(Call& in) { return ops::size(in.self(), in.axis("dim", 0)); }

Value parts_of_length(Call& in, const Dim& length) {
  const Dim total = split_length(in);
  Dims lengths(count_of_parts(in, max(ceil_div(total, max(length, 1)), 1)), length);
  lengths.back() = total - length * (std::ssize(lengths) - 1);
  return parts_of(in, lengths);
}

Value split(Call& in) {
  return in.value("sizes").items() != nullptr ? parts_of(in, in.dims("sizes"))
                                              : parts_of_length(in, in.dim("sizes"));
}

Value chunk(Call& in) {
  const std::int64_t count = count_of_parts(in, in.dim("chunks"));
  expect(count > 0, "there are no chunks");
  const Dim length = ceil_div(split_length(in), count);
  return length * count == split_length(in) ? parts_of(in, Dims(count, length)) : parts_of_length(in, length);
}

Value tensor_split(Call& in) {
  const Dim total = split_length(in);
  Dims lengths;
  if (in.value("sections").items() == nullptr) {
    const std::int64_t count = count_of_parts(in, in.dim("sections"));
    for (std::int64_t i = 0; i < count; ++i) lengths.push_back((total + count - 1 - i) / count);
    return parts_of(in, lengths);
  }
  Dim start = 0;
  for (const Dim& end : ops::join(in.dims("sections"), {total}))
    lengths.push_back(ops::resolve_range(total, std::exchange(start, end), end, 1).count);
  return parts_of(in, lengths);
}

/// A copy of "self" in which what `Function` views is "src".
template <Value (*Function)(Call&)>
Edge with_part_replaced(Call& in) {
  const Value copy = in.self();
  Call on_copy = in.with("self", copy);
  in.tracer().write(*Function(on_copy).template as<Tensor>(), in.edge("src"));
  return on_copy.self();
}

// ---- Overlapping and repeated elements

Value expand(Call& in) {
  const Tensor& x = in.tensor();
  Dims shape = in.has("other") ? in.tensor("other").shape() : in.dims("size");
  expect(std::ssize(shape) >= x.rank(), "{} sizes are too few for rank {}", shape.size(), x.rank());
  Dims strides(shape.size(), 0);
  for (int axis = 0, to = static_cast<int>(shape.size()) - x.rank(); axis < x.rank(); ++axis, ++to) {
    shape[to] = select(equal(shape[to], -1), x.shape()[axis], shape[to]);
    if (shape[to] == x.shape()[axis]) strides[to] = x.strides()[axis];
  }
  for (const Dim& size : shape) require(in.graph(), less_equal(0, size), "a size is negative");
  return view_of(in, x, {[shape](Edge source) { return broadcast(source, shape); }}, strides);
}

Value diagonal(Call& in) {
  const int rows = in.axis("dim1", 0), columns = in.axis("dim2", 1);
  expect(rows != columns, "the two axes are the same");
  const Dim offset = in.dim("offset", 0);
  Dims strides;
  Axes order;
  for (int axis = 0; axis < in.tensor().rank(); ++axis) {
    if (axis == rows || axis == columns) continue;
    order.push_back(axis);
    strides.push_back(in.tensor().strides()[axis]);
  }
  order.insert(order.end(), {rows, columns});
  strides.push_back(in.tensor().strides()[rows] + in.tensor().strides()[columns]);
  const auto read = [=](Edge source) {
    const Dim height = source->shape[rows], width = source->shape[columns];
    const Dim length = max(min(height - max(-offset, 0), width - max(offset, 0)), 0);
    const Edge steps = iota(*source->graph, length);
    const Edge positions = steps * ops::dim_like(steps, width + 1) +
                           ops::dim_like(steps, max(-offset, 0) * width + max(offset, 0));
    return ops::take(ops::flatten(transpose(source, order), source->rank() - 2, source->rank()), positions,
                     -1);
  };
  return view_of(in, in.tensor(), {read}, strides);
}

// Of a vector it is no view, but a new matrix.
Value diagonal_or_matrix(Call& in) {
  const Value result = in.tensor().rank() == 1 ? call_operator(in.tracer(), "aten::diag_embed",
                                                               {{in.tensor(), in.value("offset")}})
                                               : diagonal(in);
  return in.tracer().edge_of(result);
}

Edge trace(Call& in) {
  const Edge x = in.tracer().edge_of(diagonal(in));
  return reshape(reduce(Reduction::sum, is_float(x->type) ? x : cast(x, DataType::int64), {0}), {});
}

Value unfold(Call& in) {
  const int axis = ops::axis_of(in.self(), in.integer("dimension"));
  const ops::Sweep sweep{in.integer("size"), in.integer("step")};
  expect(sweep.size > 0 && sweep.stride > 0, "the size and the step must be positive");
  require(in.graph(), less_equal(sweep.size, in.tensor().shape()[axis]),
          "the window is longer than the axis");
  Dims strides = ops::join(in.tensor().strides(), {in.tensor().strides()[axis]});
  strides[axis] = strides[axis] * sweep.stride;
  const auto read = [=](Edge source) {
    return move_axis(ops::unfold(source, axis, sweep, number_like(source, 0)), axis + 1, -1);
  };
  return view_of(in, in.tensor(), {read}, strides);
}

Value as_strided(Call& in) {
  const Tensor& x = in.tensor();
  const Axes order = memory_order(x.strides());
  const bool is_dense = x.is_contiguous() || are_dense(x.shape(), x.strides());
  const bool is_whole = shape::product(x.shape()) == x.storage()->contents->elements();
  support_only(is_dense && (is_whole || !in.has("storage_offset")),
               "reaching outside a tensor's own elements");
  const Dims shape = in.extents("size"), strides = in.extents("stride");
  expect(shape.size() == strides.size(), "the sizes and the strides differ in number");
  const Dim offset = in.dim("storage_offset", 0);
  Dim last = offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last = last + (shape[axis] - 1) * strides[axis];
  require(in.graph(), less_equal(0, offset) * less(last, shape::product(x.shape())),
          "the view lies beyond the tensor");
  const bool is_plain = x.is_contiguous();
  const auto read = [=](Edge source) {
    return read_strided(ops::flatten(is_plain ? source : transpose(source, order)), offset, shape, strides);
  };
  return view_of(in, x, {read}, strides);
}

Edge scatter_strided(Call& in) {
  support_only(in.tensor().is_contiguous(), "a tensor that is not contiguous");
  return with_part_replaced<as_strided>(in);
}

constexpr std::string_view assumed = "Assumed.";

constexpr auto table = std::to_array<Operator>({
    {"alias detach prim::data", "self", another_handle},
    {"as_strided", "self size stride storage_offset", as_strided, "Within the operand's own elements."},
    {"as_strided_scatter", "self src size stride storage_offset", scatter_strided, "Of a contiguous tensor."},
    {"atleast_1d", "self", with_at_least<1>},
    {"atleast_2d", "self", with_at_least<2>},
    {"atleast_3d", "self", with_at_least<3>},
    {"chunk unsafe_chunk", "self chunks dim", chunk, assumed},
    {"diag", "self offset", diagonal_or_matrix},
    {"diagonal", "self offset dim1 dim2", diagonal},
    {"diagonal_scatter", "self src offset dim1 dim2", with_part_replaced<diagonal>},
    {"expand broadcast_to", "self size * implicit", expand},
    {"expand_as", "self other", expand},
    {"flatten ravel", "self start_dim end_dim", flatten},
    {"lift_fresh positive requires_grad resolve_conj resolve_neg", "self requires_grad", alias},
    {"movedim moveaxis", "self source destination", move_axes},
    {"narrow", "self dim start length", narrow},
    {"numpy_T", "self", reverse_axes},
    {"permute", "self dims", permute},
    {"reshape", "self size", reshape_or_copy},
    {"reshape_as", "self other", reshape_or_copy},
    {"select", "self dim index", select_position},
    {"select_scatter", "self src dim index", with_part_replaced<select_position>},
    {"slice", "self dim start end step", slice},
    {"slice_scatter", "self src dim start end step", with_part_replaced<slice>},
    {"split split_with_sizes unsafe_split", "self sizes dim", split, assumed},
    {"squeeze", "self dim", squeeze, assumed},
    {"tensor_split", "self sections dim", tensor_split},
    {"trace", "self", trace},
    {"transpose swapaxes swapdims t mT mH matrix_H adjoint", "self dim0 dim1", swap_axes},
    {"unbind", "self dim", unbind, assumed},
    {"unflatten", "self dim sizes", unflatten},
    {"unfold", "self dimension size step", unfold},
    {"unsqueeze", "self dim", unsqueeze},
    {"view _unsafe_view", "self size", view, "A view as another type is a copy."},
    {"view_as", "self other", view},
});

}  // namespace

Table view_operators() { return table; }

}  // namespace stoker::torch
