// A network's operators, on the pieces that the importers use.

#include <stoker/network.h>

#include <algorithm>

#include "compile/model.h"
#include "compile/network_state.h"
#include "ops/activation.h"
#include "ops/convolution.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/movement.h"
#include "ops/normalization.h"
#include "ops/pooling.h"
#include "ops/reduction.h"

namespace stoker {
namespace {

using compile::NetworkState;
using ir::Edge;
using Node = Network::Node;

Edge edge(const Node& node) { return NetworkState::edge_of(node); }

/// Adds the nodes that `make` builds on the operands, under the operator's name.
template <class Make, class... Operands>
Node add(const Network& network, std::string_view name, Make make, const Operands&... operands) {
  const NetworkState& state = NetworkState::of(network);
  const auto member = [&](const std::optional<Node>& operand) {
    return operand ? state.edge(*operand) : nullptr;
  };
  state.graph->origin = fmt::format("{}_{}", name, state.graph->nodes().size());
  return with_context([&] { return name; }, [&] { return state.node(make(member(operands)...)); });
}

Dims dims_of(const Shape& shape) { return {shape.begin(), shape.end()}; }

ir::Axes axes_of(Edge x, const std::vector<int>& axes) {
  return ops::normalize_axes({axes.begin(), axes.end()}, x->rank());
}

template <class Reduce>
auto dropping(const std::vector<int>& axes, Reduce reduce) {
  return [=](Edge x) { return ops::squeeze(reduce(x, axes_of(x, axes)), axes_of(x, axes)); };
}

ops::Sweeps sweeps_of(const Shape& window, const WindowOptions& options, bool is_pool) {
  const auto at = [&](const Shape& list, std::size_t axis, std::int64_t otherwise, std::int64_t least) {
    ops::expect(list.empty() || list.size() == window.size(),
                "each option needs {} numbers, one for each spatial axis", window.size());
    const std::int64_t value = list.empty() ? otherwise : list[axis];
    ops::expect(value >= least, "a size, stride, dilation or padding of {} is too small", value);
    return value;
  };
  ops::Sweeps sweeps;
  for (std::size_t axis = 0; axis < window.size(); ++axis) {
    const std::int64_t padding = at(options.padding, axis, 0, 0);
    sweeps.push_back({at(window, axis, 1, 1), at(options.strides, axis, is_pool ? window[axis] : 1, 1),
                      at(options.dilations, axis, 1, 1), padding, padding});
  }
  return sweeps;
}

ops::Pooling pooling_of(Edge x, const Shape& window, const WindowOptions& options) {
  ops::expect_rank(x, static_cast<int>(window.size()) + 2, "the operand");
  return {sweeps_of(window, options, true)};
}

Edge reshape_like_onnx(Edge x, const Shape& shape) {
  Dims dims;
  for (const std::int64_t size : shape) {
    ops::expect(size >= dynamic, "the size {} is negative", size);
    dims.push_back(size == 0 ? ops::size(x, std::ssize(dims)) : size == dynamic ? 1 : size);
  }
  ops::expect(std::ranges::count(shape, dynamic) <= 1, "only one size may be -1");
  if (const auto rest = std::ranges::find(shape, dynamic); rest != shape.end()) {
    dims[rest - shape.begin()] = ops::remaining_size(x, dims);
  }
  return ir::reshape(x, dims);
}

}  // namespace

// ---- Nodes

DataType Node::type() const { return edge(*this)->type; }

Shape Node::shape() const {
  Shape shape;
  for (const Dim& dim : edge(*this)->shape) shape.push_back(dim.is_constant() ? dim.value() : dynamic);
  return shape;
}

Node Node::operator-() const { return NetworkState::node_beside(*this, -edge(*this)); }
Node Node::operator+(const Node& other) const {
  return NetworkState::node_beside(*this, edge(*this) + edge(other));
}
Node Node::operator-(const Node& other) const {
  return NetworkState::node_beside(*this, edge(*this) - edge(other));
}
Node Node::operator*(const Node& other) const {
  return NetworkState::node_beside(*this, edge(*this) * edge(other));
}
Node Node::operator/(const Node& other) const {
  return NetworkState::node_beside(*this, edge(*this) / edge(other));
}
Node Node::operator+(double number) const { return NetworkState::node_beside(*this, edge(*this) + number); }
Node Node::operator-(double number) const { return NetworkState::node_beside(*this, edge(*this) - number); }
Node Node::operator*(double number) const { return NetworkState::node_beside(*this, edge(*this) * number); }
Node Node::operator/(double number) const { return NetworkState::node_beside(*this, edge(*this) / number); }

// ---- Elementwise

Node Network::constant(const Tensor& tensor) {
  return state().node(
      ir::constant(*state().graph, {tensor.type(), dims_of(tensor.shape())}, compile::bytes_of(tensor)));
}

Node Network::cast(const Node& x, DataType type) {
  return add(*this, "cast", [&](Edge a) { return ir::cast(a, type); }, x);
}

Node Network::relu(const Node& x) { return add(*this, "relu", ops::relu, x); }
Node Network::sigmoid(const Node& x) { return add(*this, "sigmoid", ops::sigmoid, x); }
Node Network::tanh(const Node& x) { return add(*this, "tanh", ops::tanh, x); }
Node Network::exp(const Node& x) { return add(*this, "exp", ops::exp, x); }
Node Network::log(const Node& x) { return add(*this, "log", ops::log, x); }
Node Network::sqrt(const Node& x) { return add(*this, "sqrt", ops::sqrt, x); }
Node Network::abs(const Node& x) { return add(*this, "abs", ops::abs, x); }

Node Network::gelu(const Node& x) {
  return add(*this, "gelu", [](Edge a) { return ir::map(ir::Opcode::gelu, {a}); }, x);
}

Node Network::clamp(const Node& x, double low, double high) {
  return add(*this, "clamp", [&](Edge a) { return ops::clamp(a, low, high); }, x);
}

Node Network::minimum(const Node& a, const Node& b) {
  return add(*this, "minimum", [](Edge x, Edge y) { return ops::minimum(x, y); }, a, b);
}

Node Network::maximum(const Node& a, const Node& b) {
  return add(*this, "maximum", [](Edge x, Edge y) { return ops::maximum(x, y); }, a, b);
}

Node Network::equal(const Node& a, const Node& b) {
  return add(*this, "equal", [](Edge x, Edge y) { return ops::equal(x, y); }, a, b);
}

Node Network::less(const Node& a, const Node& b) {
  return add(*this, "less", [](Edge x, Edge y) { return ops::less(x, y); }, a, b);
}

Node Network::select(const Node& condition, const Node& if_true, const Node& if_false) {
  return add(*this, "select", ir::select, condition, if_true, if_false);
}

// ---- Movement

Node Network::reshape(const Node& x, const Shape& shape) {
  return add(*this, "reshape", [&](Edge a) { return reshape_like_onnx(a, shape); }, x);
}

Node Network::flatten(const Node& x, int axis) {
  return add(*this, "flatten", [&](Edge a) { return ops::flatten(a, ops::axis_of(a, axis), a->rank()); }, x);
}

Node Network::transpose(const Node& x, const std::vector<int>& order) {
  return add(*this, "transpose", [&](Edge a) { return ir::transpose(a, order); }, x);
}

Node Network::slice(const Node& x, int axis, std::int64_t start, std::int64_t end, std::int64_t step) {
  return add(
      *this, "slice", [&](Edge a) { return ops::slice_range(a, ops::axis_of(a, axis), start, end, step); },
      x);
}

Node Network::pad(const Node& x, const Shape& before, const Shape& after, double fill) {
  return add(
      *this, "pad",
      [&](Edge a) { return ir::pad(a, dims_of(before), dims_of(after), ir::number_like(a, fill)); }, x);
}

Node Network::concat(const std::vector<Node>& parts, int axis) {
  return add(*this, "concat", [&] {
    ir::Edges edges;
    for (const Node& part : parts) edges.push_back(state().edge(part));
    return ir::concat(edges, axis);
  });
}

Node Network::take(const Node& x, const Node& indices, int axis) {
  return add(
      *this, "take", [&](Edge a, Edge at) { return ops::take(a, at, ops::axis_of(a, axis)); }, x, indices);
}

// ---- Reductions

Node Network::sum(const Node& x, const std::vector<int>& axes) {
  return add(*this, "sum", dropping(axes, ops::sum), x);
}

Node Network::mean(const Node& x, const std::vector<int>& axes) {
  return add(*this, "mean", dropping(axes, ops::average), x);
}

Node Network::max(const Node& x, const std::vector<int>& axes) {
  const auto reduce = [](Edge a, const ir::Axes& along) { return ir::reduce(ir::Reduction::max, a, along); };
  return add(*this, "max", dropping(axes, reduce), x);
}

Node Network::argmax(const Node& x, int axis) {
  const auto reduce = [](Edge a, const ir::Axes& along) {
    return ir::arg_reduce(ir::Reduction::max, a, along[0]);
  };
  return add(*this, "argmax", dropping({axis}, reduce), x);
}

Node Network::softmax(const Node& x, int axis) {
  return add(*this, "softmax", [&](Edge a) { return ir::softmax(a, axis); }, x);
}

Node Network::layer_norm(const Node& x, const Node& scale, const Node& bias, double epsilon) {
  const auto make = [&](Edge a, Edge factor, Edge shift) {
    return ops::affine(ops::layer_norm(a, ops::axis_of(a, -1), epsilon), factor, shift);
  };
  return add(*this, "layer_norm", make, x, scale, bias);
}

// ---- Contractions and pools

Node Network::matmul(const Node& a, const Node& b) { return add(*this, "matmul", ops::matrix_product, a, b); }

Node Network::linear(const Node& x, const Node& weights, const std::optional<Node>& bias) {
  const auto make = [](Edge a, Edge matrix, Edge shift) {
    ops::expect_rank(matrix, 2, "the weights");
    return ops::affine(ops::linear(a, matrix), nullptr, shift);
  };
  return add(*this, "linear", make, x, weights, bias);
}

Node Network::conv(const Node& x, const Node& weights, const std::optional<Node>& bias,
                   const WindowOptions& options, std::int64_t groups) {
  const auto make = [&](Edge a, Edge taps, Edge shift) {
    ops::expect(a->rank() > 2 && groups > 0, "it needs a spatial axis and one group or more");
    ops::expect_rank(taps, a->rank(), "the weights");
    Shape window;
    for (const Dim& size : ops::sizes(taps, 2, taps->rank())) window.push_back(size.value());
    return ops::convolve(a, taps, shift, sweeps_of(window, options, false), groups);
  };
  return add(*this, "conv", make, x, weights, bias);
}

Node Network::max_pool(const Node& x, const Shape& window, const WindowOptions& options) {
  return add(*this, "max_pool", [&](Edge a) { return ops::max_pool(a, pooling_of(a, window, options)); }, x);
}

Node Network::average_pool(const Node& x, const Shape& window, const WindowOptions& options) {
  return add(
      *this, "average_pool",
      [&](Edge a) { return ops::average_pool(a, pooling_of(a, window, options), true); }, x);
}

}  // namespace stoker
