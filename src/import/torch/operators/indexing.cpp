#include "ops/indexing.h"

#include <algorithm>
#include <array>
#include <limits>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/selection.h"

namespace stoker::torch {
namespace {

using enum DataType;

bool is_mask(Edge index) { return index->type == boolean || index->type == uint8; }

// ---- Python's x[i, :, j], with tensors for indices

/// Integer indices that broadcast to one shape.
struct Points {
  Axes axes;
  Edges indices;
  Dims shape;

  /// Where their axes go in the result: in their place if they are neighbours, else first.
  int place() const { return axes.back() - axes.front() + 1 == std::ssize(axes) ? axes.front() : 0; }
  int rank() const { return static_cast<int>(shape.size()); }

  Edge coordinates() const {
    Edges parts;
    for (const Edge index : indices) parts.push_back(broadcast(index, shape));
    return ops::stack(parts, -1);
  }
};

Points points_of(Call& in) {
  const Edge x = in.self();
  Points points;
  int axis = 0;
  for (const Value& item : in.items("indices")) {
    if (item.is<None>()) {
      ++axis;
      continue;
    }
    const Edge index = in.tracer().edge_of(item);
    Edges columns{cast(index, int64)};
    if (is_mask(index)) {
      support_only(index->rank() > 0, "a mask without axes");
      const Edge found = ops::nonzero(
          require_shape(index, ops::sizes(x, axis, axis + index->rank()), "the mask does not fit"));
      columns.resize(index->rank());
      for (int i = 0; i < index->rank(); ++i) columns[i] = ops::row(found, i);
    }
    for (const Edge column : columns) {
      points.axes.push_back(ops::axis_of(x, axis++));
      points.indices.push_back(column);
      points.shape = broadcast_shape(in.graph(), points.shape, column->shape);
    }
  }
  expect(!points.axes.empty(), "there are no indices");
  return points;
}

// The order that puts these axes first.
Axes leading(const Axes& axes, int rank) {
  Axes order = axes;
  for (int axis = 0; axis < rank; ++axis) {
    if (!std::ranges::contains(axes, axis)) order.push_back(axis);
  }
  return order;
}

// Whether each index varies only along axes that come after those of the one before, as those of a grid do.
bool is_grid(const Points& points) {
  int next = 0;
  for (const Edge index : points.indices) {
    const Dims shape = with_rank(index, points.rank())->shape;
    const int first = next;
    for (int axis = 0; axis < points.rank(); ++axis) {
      if (shape[axis] == 1) continue;
      if (axis < first) return false;
      next = axis + 1;
    }
  }
  return true;
}

Edge index(Call& in) {
  const Points points = points_of(in);
  const int count = static_cast<int>(points.axes.size());
  const int place = points.place();
  Edge x = in.self();
  if (place != points.axes.front() || points.axes.back() >= place + count)
    x = transpose(x, leading(points.axes, x->rank()));
  if (is_grid(points)) {
    for (int i = 0; i < count; ++i) x = ops::take(x, ops::flatten(points.indices[i]), place + i);
    return ops::reshape_axes(x, place, place + count, points.shape);
  }
  const Edge found = ops::take_points(transpose(x, leading(ops::axis_range(place, place + count), x->rank())),
                                      points.coordinates());
  return transpose(found, ir::inverse(leading(ops::axis_range(place, place + points.rank()), found->rank())));
}

// For x[mask] = value, where the value is the same for each point. It needs no count. Otherwise null.
Edge fill_where_masked(Call& in, Edge values) {
  const Values& items = in.items("indices");
  const auto is_given = [](const Value& item) { return !item.is<None>(); };
  if (std::ranges::count_if(items, is_given) != 1) return {};
  const auto item = std::ranges::find_if(items, is_given);
  const Edge mask = in.tracer().edge_of(*item);
  const Edge x = in.self();
  const int trailing = x->rank() - static_cast<int>(item - items.begin()) - mask->rank();
  if (values->elements() == 1) values = reshape(values, {});
  if (!is_mask(mask) || values->rank() > trailing) return {};
  const Edge spread = reshape(cast(mask, boolean), ops::join(mask->shape, Dims(trailing, 1)));
  return select(spread, in.flag("accumulate") ? x + values : values, x);
}

Edge index_put(Call& in) {
  const Edge x = in.self();
  Edge values = in.as("values", x->type);
  if (const Edge filled = fill_where_masked(in, values)) return filled;

  const Points points = points_of(in);
  const Axes order = leading(points.axes, x->rank());
  const Edge target = transpose(x, order);
  Dims shape = ops::sizes(target, static_cast<int>(points.axes.size()), x->rank());
  shape.insert(shape.begin() + points.place(), points.shape.begin(), points.shape.end());
  const int rank = static_cast<int>(shape.size());
  if (values->rank() > rank) values = ops::squeeze(values, ops::axis_range(0, values->rank() - rank));
  values = transpose(broadcast(values, shape),
                     leading(ops::axis_range(points.place(), points.place() + points.rank()), rank));
  const auto reduction = in.flag("accumulate") ? std::optional(Reduction::sum) : std::nullopt;
  return transpose(ops::put_points(target, points.coordinates(), values, reduction), ir::inverse(order));
}

// ---- Along one axis

Edge embedding(Call& in) { return ops::take(in.edge("weight"), in.edge("indices"), 0); }

// The other results are for the backward pass.
Value embedding_bags(Call& in) {
  const Edge indices = in.edge("indices");
  ops::expect_rank(indices, 1, "the list of indices");
  Edge rows = embedding(in);
  ops::expect_rank(rows, 2, "the list of embeddings");
  if (in.has("per_sample_weights")) rows = rows * ops::along(in.edge("per_sample_weights"), 0, 2);
  const Edge offsets = in.as("offsets", int64);
  const Dim count = ops::size(offsets, 0) - (in.flag("include_last_offset") ? 1 : 0);
  // What belongs to no bag goes to one more.
  const Edge marks = scatter(ops::zeros(in.graph(), int64, {indices->shape[0] + 1}), offsets,
                             number_like(offsets, 1), 0, Reduction::sum);
  Edge bags = cumulate(Reduction::sum, slice_axis(marks, 0, 0, indices->shape[0]), 0) - 1;
  // The forms with an underscore take -1 for none.
  if (const std::int64_t padding = in.integer("padding_idx", -1);
      padding >= 0 || (in.has("padding_idx") && in.name() == "aten::embedding_bag")) {
    const Dim row = padding < 0 ? in.tensor("weight").shape()[0] + padding : padding;
    bags = select(ops::equal(indices, ops::dim_like(indices, row)), ops::dim_like(bags, count), bags);
  }
  const auto collect = [&](Edge values, Reduction reduction, double start) {
    const Edge blank = ops::full(in.graph(), values->type, {count + 1, values->shape[1]}, start);
    return slice_axis(scatter(blank, ops::along(bags, 0, 2), values, 0, reduction), 0, 0, count);
  };
  const Edge sizes = collect(ops::full(in.graph(), rows->type, {rows->shape[0], 1}, 1), Reduction::sum, 0);
  const std::int64_t mode = in.integer("mode", 0);
  const Edge pooled =
      mode == 2 ? ops::keep_if(ops::greater(sizes, 0),
                               collect(rows, Reduction::max, -std::numeric_limits<double>::infinity()))
                : collect(rows, Reduction::sum, 0);
  return Tuple{{mode == 1 ? pooled / ops::maximum(sizes, 1) : pooled, None{}, None{}, None{}}};
}

Edge index_select(Call& in) { return ops::take(in.self(), ops::flatten(in.edge("index")), in.axis()); }
Edge take(Call& in) { return ops::take(ops::flatten(in.self()), in.edge("index"), 0); }
Edge gather_along(Call& in) { return ops::take_along(in.self(), in.edge("index"), in.axis()); }

Edge take_along(Call& in) {
  if (in.has("dim")) return gather(in.self(), in.edge("index"), in.axis());
  return ops::take(ops::flatten(in.self()), ops::flatten(in.edge("index")), 0);
}

// The part of "src" that the indices cover.
Edge updates_for(Call& in, Edge indices) {
  Edge updates = in.as("src", in.tensor().type());
  if (updates->rank() == 0) return broadcast(updates, indices->shape);
  for (int axis = 0; axis < updates->rank(); ++axis) {
    require(in.graph(), less_equal(ops::size(indices, axis), updates->shape[axis]),
            "the indices are larger than the source");
    updates = slice_axis(updates, axis, 0, ops::size(indices, axis));
  }
  return updates;
}

Reduction reduction_named(std::string_view name) {
  if (name == "sum" || name == "add" || name == "mean") return Reduction::sum;
  if (name == "prod" || name == "multiply") return Reduction::product;
  expect(name == "amax" || name == "amin", "the reduction is \"{}\"", name);
  return name == "amax" ? Reduction::max : Reduction::min;
}

Edge scatter_with(Call& in, std::string_view name) {
  Edge x = in.self();
  const Edge indices = in.edge("index");
  const Edge updates = updates_for(in, indices);
  const auto put = [&](Edge to, Edge what, std::optional<Reduction> reduction = {}) {
    return ops::put_along(to, indices, broadcast(what, indices->shape), in.axis(), reduction);
  };
  if (name.empty()) return put(x, updates);
  const Reduction reduction = reduction_named(name);
  const bool includes_self = in.flag("include_self", true);
  // Any one of its updates is a neutral start for an extreme.
  if (!includes_self)
    x = put(x, reduction >= Reduction::min ? updates : number_like(x, reduction == Reduction::sum ? 0 : 1));
  const Edge combined = put(x, updates, reduction);
  if (name != "mean") return combined;
  const Edge counts =
      put(ops::full(in.graph(), x->type, x->shape, includes_self ? 1 : 0), number_like(x, 1), Reduction::sum);
  return is_float(x->type) ? combined / ops::maximum(counts, 1)
                           : ops::floor_divide(combined, ops::maximum(counts, 1));
}

Edge scatter_along(Call& in) { return scatter_with(in, in.text("reduce")); }
Edge scatter_add(Call& in) { return scatter_with(in, "sum"); }

template <bool Adds>
Edge put_slices(Call& in) {
  const Edge x = in.self();
  const Edge source = in.as("source", x->type);
  return scatter(x, ops::along(in.edge("index"), in.axis(), x->rank()),
                 in.has("alpha") ? source * in.as("alpha", x->type) : source, in.axis(),
                 Adds ? std::optional(Reduction::sum) : std::nullopt);
}

Edge reduce_slices(Call& in) {
  const Edge source = in.edge("src");
  const Value spread = broadcast(ops::along(in.edge("index"), in.axis(), source->rank()), source->shape);
  Call by_element = in.with("index", spread);
  return scatter_along(by_element);
}

Edge one_hot(Call& in) {
  const Edge x = in.self();
  Dim classes = in.dim("num_classes", -1);
  if (classes == -1) classes = max(in.tracer().dim_of(reduce(Reduction::max, ops::flatten(x), {0})) + 1, 0);
  return cast(ops::one_hot(x, classes, -1), int64);
}

// ---- Masks

Edge masked_select(Call& in) {
  const Edge mask = ops::expand(in.as("mask", boolean), in.tensor().shape());
  return ops::take(ops::flatten(broadcast(in.self(), mask->shape)), ops::true_positions(ops::flatten(mask)),
                   0);
}

Edge masked_scatter(Call& in) {
  const Edge mask = ops::expand(in.as("mask", boolean), in.tensor().shape());
  // The element in front stands for the places before the first that is chosen, even if the source is empty.
  const Edge source = ops::pad_axis(ops::flatten(in.edge("source")), 0, 1, 0);
  const Edge next = cumulate(Reduction::sum, cast(ops::flatten(mask), int64), 0);
  return select(mask, reshape(ops::take(source, next, 0), mask->shape), in.self());
}

Edge first_nonzero(Call& in) {
  const Edge all = ops::nonzero(in.self());
  const Edge padded =
      ops::pad_axis(all, 1, 0, in.extents("size").at(0) - ops::size(all, 1), in.real("fill_value", -1));
  return ops::transpose_matrix(padded);
}

Edge nonzero(Call& in) { return ops::transpose_matrix(ops::nonzero(in.self())); }

Value nonzero_columns(Call& in) {
  const Edge found = ops::nonzero(with_rank(in.self(), std::max(in.tensor().rank(), 1)));
  Values columns;
  for (int axis = 0; axis < found->shape[0].value(); ++axis) columns.emplace_back(ops::row(found, axis));
  return List(std::move(columns));
}

constexpr std::string_view by_data = "Sized by data.";

constexpr auto table = std::to_array<Operator>({
    {"embedding", "weight indices padding_idx scale_grad_by_freq sparse", embedding},
    {"embedding_bag _embedding_bag _embedding_bag_forward_only",
     "weight indices offsets scale_grad_by_freq mode sparse per_sample_weights include_last_offset "
     "padding_idx",
     embedding_bags},
    {"gather", "self dim index * sparse_grad", gather_along},
    {"index _unsafe_index", "self:Tensor indices", index, "Sized by data, for a mask."},
    {"index_add", "self dim index source * alpha", put_slices<true>},
    {"index_copy index_fill", "self dim index source", put_slices<false>},
    {"index_put", "self indices values accumulate", index_put},
    {"index_reduce", "self dim index src reduce * include_self", reduce_slices},
    {"index_select", "self dim index", index_select},
    {"masked_scatter", "self mask source", masked_scatter},
    {"masked_select", "self mask", masked_select, by_data},
    {"nonzero argwhere", "self", nonzero, by_data},
    {"nonzero_numpy where", "self", nonzero_columns, by_data},
    {"nonzero_static", "self * size fill_value", first_nonzero, "Waits for the number of elements."},
    {"one_hot", "self num_classes", one_hot},
    {"scatter scatter_reduce", "self dim index src reduce * include_self", scatter_along},
    {"scatter_add", "self dim index src", scatter_add},
    {"take", "self index", take},
    {"take_along_dim", "self index dim", take_along},
});

}  // namespace

Table indexing_operators() { return table; }

}  // namespace stoker::torch
