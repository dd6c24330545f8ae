#include "ir/builder.h"

#include <algorithm>
#include <numeric>

#include "base/data_type.h"
#include "base/error.h"
#include "ir/print.h"
#include "ir/simplify.h"
#include "ir/verify.h"

namespace stoker::ir {
namespace {

Graph& graph_of(Edge x) {
  if (!x) fail(ErrorCode::invalid_model, "an operand is missing");
  return *x->graph;
}

Edge add_like(Edge x, Op op, Edges operands, Dims shape) {
  return graph_of(x).add(std::move(op), std::move(operands), {x->type, std::move(shape)});
}

template <class Number>
Edge scalar_constant(Graph& graph, DataType type, Number value) {
  return constant(graph, {type, {}}, Bytes::make(size_of(type), [&](std::span<std::byte> to) {
                    write_element(type, to.data(), value);
                  }));
}

void expect_rank(Edge x, std::size_t rank, std::string_view what) {
  if (x->shape.size() != rank) {
    fail(ErrorCode::invalid_model, "{} is for rank {}, but the operand is {}", what, rank, describe_type(*x));
  }
}

// Of two dimensions that a check makes equal, the one that says more.
const Dim& simpler(const Dim& a, const Dim& b) {
  const auto cost = [](const Dim& dim) { return dim.is_constant() ? 0 : dim.symbol() ? 1 : 2; };
  return cost(b) < cost(a) ? b : a;
}

// 0 with 1 gives 0.
Dim broadcast_unrelated(const Dim& a, const Dim& b) {
  return shape::max(a, b) * shape::min(shape::min(a, b), 1);
}

// Whether broadcasting `part` against `whole` is sure to give `whole`. Without this, a mask that meets every
// layer would double the length of a formula each time.
bool absorbs(const Dim& whole, const Dim& part, int depth = 4) {
  if (whole == part || shape::min(whole, 1) == part) return true;
  if (depth == 0 || whole.terms().size() != 1) return false;
  return std::ranges::any_of(whole.terms().front().factors, [&](const auto& atom) {
    return atom->operation == shape::Operation::max &&
           whole == broadcast_unrelated(atom->left, atom->right) &&
           (absorbs(atom->left, part, depth - 1) || absorbs(atom->right, part, depth - 1));
  });
}

Dim broadcast_dim(const Dim& a, const Dim& b) {
  if (a == b || b == 1) return a;
  if (a == 1) return b;
  const Dim a_is_one = shape::equal(a, 1);
  const Dim b_is_one = shape::equal(b, 1);
  if (a_is_one == b_is_one) return simpler(a, b);
  if (a_is_one == 0 || b_is_one == 0) return a_is_one == 0 ? a : b;
  if (absorbs(a, b)) return a;
  return absorbs(b, a) ? b : broadcast_unrelated(a, b);
}

// `x` with every dimension either that of `shape` or a literal 1.
Edge fit_for_repeating(Edge x, Dims shape) {
  x = with_rank(x, static_cast<int>(shape.size()));
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (x->shape[axis] == 1) shape[axis] = 1;
  }
  return broadcast(x, shape);
}

}  // namespace

// ---- Sources

Edge constant(Graph& graph, TensorType type, Bytes bytes) {
  return graph.add(Constant{std::move(bytes)}, {}, std::move(type));
}

Edge number(Graph& graph, DataType type, double value) { return scalar_constant(graph, type, value); }

Edge integer(Graph& graph, DataType type, std::int64_t value) { return scalar_constant(graph, type, value); }

Edge number_like(Edge x, double value) { return number(graph_of(x), x->type, value); }

Edge iota(Graph& graph, const Dim& size) { return graph.add(Iota{}, {}, {DataType::int64, {size}}); }

Edge dim_value(Graph& graph, const Dim& value) { return dim_values(graph, {DataType::int64, {}}, {value}); }

Edge dim_values(Graph& graph, TensorType type, Dims elements) {
  if (!std::ranges::all_of(elements, &Dim::is_constant)) {
    return graph.add(DimValue{std::move(elements)}, {}, std::move(type));
  }
  const std::size_t size = size_of(type.type);
  Bytes bytes = Bytes::make(elements.size() * size, [&](std::span<std::byte> to) {
    for (std::size_t i = 0; i < elements.size(); ++i)
      write_element(type.type, &to[i * size], elements[i].value());
  });
  return constant(graph, std::move(type), std::move(bytes));
}

std::optional<Dims> known_dims(Edge x) {
  if (const auto* value = x->as<DimValue>()) return value->elements;
  const bool is_number = is_integer(x->type) || x->type == DataType::boolean;
  if (!is_number || !x->is<Constant, Iota>()) return std::nullopt;
  const Dim count = x->elements();
  if (!count.is_constant() || count.value() > max_dim_elements) return std::nullopt;

  Dims elements;
  for (std::int64_t i = 0; i < count.value(); ++i) {
    const auto* data = x->as<Constant>();
    const std::int64_t value =
        data ? read_element<std::int64_t>(x->type, data->bytes.data() + i * size_of(x->type)) : i;
    if (x->type == DataType::uint64 && value < 0) return std::nullopt;
    elements.emplace_back(value);
  }
  return elements;
}

std::optional<double> uniform_value(Edge x) {
  while (x->is<Broadcast, Reshape>()) x = x->operands[0];
  const auto* data = x->as<Constant>();
  if (!data || data->bytes.size() == 0) return std::nullopt;
  const std::span<const std::byte> bytes = data->bytes.view();
  if (!std::equal(bytes.begin() + static_cast<std::ptrdiff_t>(size_of(x->type)), bytes.end(),
                  bytes.begin())) {
    return std::nullopt;
  }
  return read_element<double>(x->type, bytes.data());
}

// ---- Elementwise

Edge map(Opcode opcode, Edges operands) {
  Graph& graph = graph_of(operands.at(0));
  Dims shape;
  for (const Edge operand : operands) {
    verify_membership(graph, operand);
    shape = broadcast_shape(graph, shape, operand->shape);
  }
  for (Edge& operand : operands) {
    if (operand->rank() > 0) operand = fit_for_repeating(operand, shape);
  }
  const DataType type = scalar::is_comparison(opcode) ? DataType::boolean : operands.back()->type;
  return graph.add(Map{opcode}, std::move(operands), {type, std::move(shape)});
}

Edge cast(Edge x, DataType type) { return graph_of(x).add(Map{Opcode::cast}, {x}, {type, x->shape}); }

Edge bitcast(Edge x, DataType type) { return graph_of(x).add(Map{Opcode::bitcast}, {x}, {type, x->shape}); }

Edge select(Edge condition, Edge if_true, Edge if_false) {
  return map(Opcode::select, {condition, if_true, if_false});
}

Edge operator-(Edge x) { return map(Opcode::neg, {x}); }
Edge operator+(Edge a, Edge b) { return map(Opcode::add, {a, b}); }
Edge operator-(Edge a, Edge b) { return map(Opcode::sub, {a, b}); }
Edge operator*(Edge a, Edge b) { return map(Opcode::mul, {a, b}); }
Edge operator/(Edge a, Edge b) { return map(Opcode::div, {a, b}); }
Edge operator+(Edge a, double b) { return a + number_like(a, b); }
Edge operator-(Edge a, double b) { return a - number_like(a, b); }
Edge operator*(Edge a, double b) { return a * number_like(a, b); }
Edge operator/(Edge a, double b) { return a / number_like(a, b); }
Edge operator-(double a, Edge b) { return number_like(b, a) - b; }
Edge operator/(double a, Edge b) { return number_like(b, a) / b; }

// ---- Movement

int normalize_axis(std::int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail(ErrorCode::invalid_model, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims with_size(Dims shape, int axis, const Dim& size) {
  shape[axis] = size;
  return shape;
}

Axes inverse(const Axes& order) {
  Axes result(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) result[order[axis]] = axis;
  return result;
}

Edge reshape(Edge x, Dims shape) {
  if (const Dim fits = shape::equal(x->elements(), shape::product(shape)); fits != 1) {
    require(*x->graph, fits, fmt::format("{} cannot be reshaped to {}", describe_type(*x), to_string(shape)));
  }
  return add_like(x, Reshape{}, {x}, std::move(shape));
}

Edge with_rank(Edge x, int rank) {
  if (x->rank() == rank) return x;
  if (x->rank() > rank) fail(ErrorCode::invalid_model, "{} has a rank over {}", describe_type(*x), rank);
  Dims shape = x->shape;
  shape.insert(shape.begin(), rank - x->rank(), 1);
  return reshape(x, std::move(shape));
}

Edge transpose(Edge x, Axes order) {
  expect_rank(x, order.size(), "the order of a transpose");
  Dims shape;
  for (int& axis : order) {
    axis = normalize_axis(axis, x->rank());
    shape.push_back(x->shape[axis]);
  }
  return add_like(x, Transpose{std::move(order)}, {x}, std::move(shape));
}

Edge move_axis(Edge x, int from, int to) {
  from = normalize_axis(from, x->rank());
  to = normalize_axis(to, x->rank());
  Axes order(x->rank());
  std::ranges::iota(order, 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return transpose(x, std::move(order));
}

Dims broadcast_shape(Graph& graph, const Dims& a, const Dims& b) {
  Dims shape = a.size() < b.size() ? b : a;
  for (std::size_t back = 1; back <= std::min(a.size(), b.size()); ++back) {
    const Dim &x = a[a.size() - back], &y = b[b.size() - back];
    if (x != y && x != 1 && y != 1) {
      require(graph, shape::max(shape::equal(x, y), shape::max(shape::equal(x, 1), shape::equal(y, 1))),
              fmt::format("shapes {} and {} do not broadcast", to_string(a), to_string(b)));
    }
    shape[shape.size() - back] = broadcast_dim(x, y);
  }
  return shape;
}

Edge broadcast(Edge x, const Dims& shape) {
  if (x->shape == shape) return x;
  const std::string message = fmt::format("{} cannot be expanded to {}", describe_type(*x), to_string(shape));
  x = with_rank(x, static_cast<int>(shape.size()));
  // A dimension that is 1 only when its target is never repeats, so it is renamed instead.
  Dims renamed = x->shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Dim &from = x->shape[axis], &to = shape[axis];
    if (from == to || from == 1) continue;
    const Dim is_one = shape::equal(from, 1);
    if (is_one == 0 || is_one == shape::equal(to, 1)) {
      renamed[axis] = to;
    } else {
      require(*x->graph, shape::max(is_one, shape::equal(from, to)), message);
    }
  }
  return add_like(x, Broadcast{}, {require_shape(x, renamed, message)}, shape);
}

Edge slice(Edge x, Dims starts, std::vector<std::int64_t> steps, Dims shape) {
  return add_like(x, Slice{std::move(starts), std::move(steps)}, {x}, std::move(shape));
}

Edge slice_axis(Edge x, int axis, const Dim& start, const Dim& size, std::int64_t step) {
  axis = normalize_axis(axis, x->rank());
  std::vector<std::int64_t> steps(x->rank(), 1);
  steps[axis] = step;
  return slice(x, with_size(Dims(x->rank()), axis, start), std::move(steps), with_size(x->shape, axis, size));
}

Edge pad(Edge x, Dims before, const Dims& after, Edge fill) {
  expect_rank(x, before.size(), "the padding");
  expect_rank(x, after.size(), "the padding");
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Dim size = before[axis] + x->shape[axis] + after[axis];
    require(*x->graph, shape::less_equal(0, size), "the padding crops more than there is");
    shape.push_back(size);
  }
  return add_like(x, Pad{std::move(before)}, {x, fill}, std::move(shape));
}

Edge pad_axis_to(Edge x, int axis, const Dim& size) {
  return add_like(x, Pad{Dims(x->rank())}, {x, number_like(x, 0)},
                  with_size(x->shape, normalize_axis(axis, x->rank()), size));
}

Edge concat(Edges parts, int axis) {
  if (parts.empty()) fail(ErrorCode::invalid_model, "there is nothing to concatenate");
  Dims shape = parts[0]->shape;
  axis = normalize_axis(axis, parts[0]->rank());
  Dim size = 0;
  for (const Edge part : parts) {
    expect_rank(part, shape.size(), "the concatenation");
    for (std::size_t i = 0; i < shape.size(); ++i) shape[i] = simpler(shape[i], part->shape[i]);
    size = size + part->shape[axis];
  }
  for (Edge& part : parts) {
    part = require_shape(part, with_size(shape, axis, part->shape[axis]), "the parts differ off the axis");
  }
  return add_like(parts[0], Concat{axis}, parts, with_size(shape, axis, size));
}

// ---- Indexing and reductions

Edge gather(Edge x, Edge indices, int axis) {
  expect_rank(indices, x->shape.size(), "the gather");
  axis = normalize_axis(axis, x->rank());
  const Dims shape = broadcast_shape(*x->graph, indices->shape, with_size(x->shape, axis, 1));
  return add_like(
      x, Gather{axis},
      {fit_for_repeating(x, with_size(shape, axis, x->shape[axis])), fit_for_repeating(indices, shape)},
      shape);
}

Edge scatter(Edge x, Edge indices, Edge updates, int axis, std::optional<Reduction> reduction) {
  expect_rank(indices, x->shape.size(), "the scatter");
  axis = normalize_axis(axis, x->rank());
  const Dims shape = with_size(x->shape, axis, indices->shape[axis]);
  if (x->type == DataType::boolean && reduction == Reduction::sum) reduction = Reduction::max;
  if (x->type == DataType::boolean && reduction == Reduction::product) reduction = Reduction::min;
  return add_like(x, Scatter{axis, reduction},
                  {x, fit_for_repeating(indices, shape), broadcast(updates, shape)}, x->shape);
}

Edge reduce(Reduction reduction, Edge x, Axes axes) {
  Dims shape = x->shape;
  for (int& axis : axes) {
    axis = normalize_axis(axis, x->rank());
    shape[axis] = 1;
  }
  std::ranges::sort(axes);
  return add_like(x, Reduce{reduction, std::move(axes)}, {x}, std::move(shape));
}

Edge mean(Edge x, const Axes& axes) {
  // Neither the sum nor the count need fit in a half.
  if (is_half(x->type)) return cast(mean(cast(x, DataType::fp32), axes), x->type);
  Dim count = 1;
  for (const int axis : axes) count = count * x->shape[normalize_axis(axis, x->rank())];
  return reduce(Reduction::sum, x, axes) / (count.is_constant()
                                                ? number_like(x, static_cast<double>(count.value()))
                                                : cast(dim_value(*x->graph, count), x->type));
}

Edge arg_reduce(Reduction reduction, Edge x, int axis) {
  axis = normalize_axis(axis, x->rank());
  return x->graph->add(ArgReduce{reduction, axis}, {x}, {DataType::int64, with_size(x->shape, axis, 1)});
}

Edge cumulate(Reduction reduction, Edge x, int axis) {
  return add_like(x, Cumulate{reduction, normalize_axis(axis, x->rank())}, {x}, x->shape);
}

Dim slide_count(const Dim& size, const Sliding& sliding) {
  constexpr std::int64_t limit = std::int64_t{1} << 30;
  const auto [least, most] = std::minmax({sliding.size, sliding.stride, sliding.dilation});
  if (least < 1 || std::min(sliding.before, sliding.after) < 0 ||
      std::max({most, sliding.before, sliding.after}) > limit) {
    fail(ErrorCode::invalid_model,
         "a window needs a positive size, stride and dilation and no negative padding, each at most 2^30");
  }
  const std::int64_t span = (sliding.size - 1) * sliding.dilation + 1;
  return shape::max((size + (sliding.before + sliding.after - span)) / sliding.stride + 1, 0);
}

Edge window(Reduction reduction, Edge x, std::vector<Sliding> axes) {
  expect_rank(x, axes.size(), "the window");
  Dims shape;
  for (int axis = 0; axis < x->rank(); ++axis) shape.push_back(slide_count(x->shape[axis], axes[axis]));
  return add_like(x, Window{reduction, std::move(axes)}, {x}, std::move(shape));
}

Edge sort(Edge x, int axis, bool descending) {
  return x->graph->add(Sort{normalize_axis(axis, x->rank()), descending}, {x}, {DataType::int64, x->shape});
}

// ---- Contractions and composites

Edge matmul(Edge a, Edge b) {
  if (std::min(a->rank(), b->rank()) < 2)
    fail(ErrorCode::invalid_model, "a matrix product needs rank 2 or more");
  const std::string message =
      fmt::format("{} cannot be multiplied by {}", describe_type(*a), describe_type(*b));
  const Dim rows = a->shape[a->rank() - 2];
  const Dim depth = simpler(a->shape.back(), b->shape[b->rank() - 2]);
  const Dim columns = b->shape.back();
  const Dims batch = broadcast_shape(*a->graph, Dims(a->shape.begin(), a->shape.end() - 2),
                                     Dims(b->shape.begin(), b->shape.end() - 2));
  const auto matrices = [&](const Dim& height, const Dim& width) {
    Dims shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  a = require_shape(a, with_size(a->shape, a->rank() - 1, depth), message);
  b = require_shape(b, with_size(b->shape, b->rank() - 2, depth), message);
  if (b->rank() > 2) b = fit_for_repeating(b, matrices(depth, columns));
  return add_like(a, MatMul{}, {fit_for_repeating(a, matrices(rows, depth)), b}, matrices(rows, columns));
}

Edge conv(Edge x, Edge weights, std::vector<Sliding> axes, std::int64_t groups) {
  expect_rank(x, axes.size() + 2, "the convolution");
  expect_rank(weights, axes.size() + 2, "the convolution");
  x = require_shape(x, with_size(x->shape, x->rank() - 1, weights->shape.back() * groups),
                    "the input's channels do not fit the weights");
  Dims shape{x->shape[0]};
  for (std::size_t i = 0; i < axes.size(); ++i) shape.push_back(slide_count(x->shape[1 + i], axes[i]));
  shape.push_back(weights->shape[0]);
  return add_like(x, Conv{std::move(axes), groups}, {x, weights}, std::move(shape));
}

Edge softmax(Edge x, int axis) {
  return add_like(x, Softmax{normalize_axis(axis, x->rank())}, {x}, x->shape);
}

Edge log_softmax(Edge x, int axis) {
  return add_like(x, Softmax{normalize_axis(axis, x->rank()), true}, {x}, x->shape);
}

Edge normalize(Edge x, int axis, double epsilon, bool center) {
  return add_like(x, Normalize{normalize_axis(axis, x->rank()), epsilon, center}, {x}, x->shape);
}

Edge fourier(Edge x, Fourier op, const Dim& length, int parts) {
  Dims shape = x->shape;
  shape.at(shape.size() - 2) = length;
  shape.back() = parts;
  return add_like(x, op, {x}, shape);
}

Edge attention(Edge q, Edge k, Edge v, Edge bias, Attention options) {
  for (const Edge operand : {q, k, v}) expect_rank(operand, 4, "attention");
  k = require_shape(k, {q->shape[0], k->shape[1], k->shape[2], q->shape[3]},
                    "the keys do not fit the queries");
  v = require_shape(v, with_size(k->shape, 3, v->shape[3]), "the values do not fit the keys");
  Edges operands{q, k, v};
  if (bias) operands.push_back(fit_for_repeating(bias, with_size(q->shape, 3, k->shape[2])));
  return add_like(q, options, std::move(operands), with_size(q->shape, 3, v->shape[3]));
}

}  // namespace stoker::ir
