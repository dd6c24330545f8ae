#pragma once

// Functions that add nodes to their operands' graph. ops.h gives each node's meaning.
//
// Axes may be negative, counting from the end. Operands that cannot fit are an `invalid_model` error;
// where only the run can tell, a check is added. Arithmetic on small integer tensors happens at once.

#include <optional>
#include <span>
#include <string>

#include "ir/graph.h"

namespace stoker::ir {

// ---- Sources

Edge constant(Graph& graph, TensorType type, Bytes bytes);
/// A scalar.
Edge number(Graph& graph, DataType type, double value);
Edge integer(Graph& graph, DataType type, std::int64_t value);
/// A scalar with the type of `x`.
Edge number_like(Edge x, double value);
Edge iota(Graph& graph, const Dim& size);
/// An int64 scalar.
Edge dim_value(Graph& graph, const Dim& value);
/// An integer or bool tensor: a Constant where every element is, else a DimValue.
Edge dim_values(Graph& graph, TensorType type, Dims elements);

/// The elements of a small integer or bool tensor, if the symbols determine them.
std::optional<Dims> known_dims(Edge x);
/// The value of a constant whose elements are all the same, seen through broadcasts and reshapes.
std::optional<double> uniform_value(Edge x);

// ---- Elementwise, with NumPy's broadcasting and no promotion of types

Edge map(Opcode opcode, Edges operands);
Edge cast(Edge x, DataType type);
Edge bitcast(Edge x, DataType type);
Edge select(Edge condition, Edge if_true, Edge if_false);

Edge operator-(Edge x);
Edge operator+(Edge a, Edge b);
Edge operator-(Edge a, Edge b);
Edge operator*(Edge a, Edge b);
Edge operator/(Edge a, Edge b);
Edge operator+(Edge a, double b);
Edge operator-(Edge a, double b);
Edge operator*(Edge a, double b);
Edge operator/(Edge a, double b);
Edge operator-(double a, Edge b);
Edge operator/(double a, Edge b);

// ---- Movement

/// An axis of a tensor of this rank, counted from the start.
int normalize_axis(std::int64_t axis, int rank);
Dims with_size(Dims shape, int axis, const Dim& size);
/// The order that undoes a transpose.
Axes inverse(const Axes& order);

Edge reshape(Edge x, Dims shape);
/// Adds leading dimensions of 1.
Edge with_rank(Edge x, int rank);
Edge transpose(Edge x, Axes order);
Edge move_axis(Edge x, int from, int to);
/// The shape that NumPy's broadcasting gives two shapes.
Dims broadcast_shape(Graph& graph, const Dims& a, const Dims& b);
/// Expands `x` to exactly `shape`.
Edge broadcast(Edge x, const Dims& shape);
Edge slice(Edge x, Dims starts, std::vector<std::int64_t> steps, Dims shape);
Edge slice_axis(Edge x, int axis, const Dim& start, const Dim& size, std::int64_t step = 1);
/// Negative amounts crop.
Edge pad(Edge x, Dims before, const Dims& after, Edge fill);
/// Appends zeros along one axis, up to `size`.
Edge pad_axis_to(Edge x, int axis, const Dim& size);
Edge concat(Edges parts, int axis);

// ---- Indexing and reductions

Edge gather(Edge x, Edge indices, int axis);
Edge scatter(Edge x, Edge indices, Edge updates, int axis, std::optional<Reduction> reduction = {});
Edge reduce(Reduction reduction, Edge x, Axes axes);
/// For floats.
Edge mean(Edge x, const Axes& axes);
Edge arg_reduce(Reduction reduction, Edge x, int axis);
Edge cumulate(Reduction reduction, Edge x, int axis);
/// How many whole windows fit along an axis of this size.
Dim slide_count(const Dim& size, const Sliding& sliding);
Edge window(Reduction reduction, Edge x, std::vector<Sliding> axes);
Edge sort(Edge x, int axis, bool descending);

// ---- Contractions and composites

/// Both have rank 2 or more, and their batch dimensions broadcast.
Edge matmul(Edge a, Edge b);
Edge conv(Edge x, Edge weights, std::vector<Sliding> axes, std::int64_t groups = 1);
Edge softmax(Edge x, int axis);
Edge log_softmax(Edge x, int axis);
Edge normalize(Edge x, int axis, double epsilon, bool center);
/// `bias` may be null, and broadcasts.
Edge attention(Edge q, Edge k, Edge v, Edge bias, Attention options);
Edge fourier(Edge x, Fourier op, const Dim& length, int parts);

// ---- The host's nodes

/// Makes the run fail with `message` if `condition` is 0. One that is always 0 fails now.
void require(Graph& graph, const Dim& condition, const std::string& message);
/// The same for a condition on data, which is reported at the next wait.
void require(Edge condition, const std::string& message);
/// `x` with this shape, which must be its own at run time.
Edge require_shape(Edge x, const Dims& shape, const std::string& message);
/// The elements of an integer tensor of fixed size. Unless they are known, the run waits to read them.
Dims read_dims(Edge x, shape::Bounds bounds = {});

/// The branches are related graphs whose inputs have the types of `arguments`, and whose outputs agree in
/// type and rank.
Edges if_else(Edge condition, const Edges& arguments, GraphPtr then_branch, GraphPtr else_branch);
/// `operands` are as ops.h lists them.
Edges loop(Loop loop, Edges operands);

}  // namespace stoker::ir
