#pragma once

// Values that a graph is built from: sizes, axes and scales that arrive as tensors.

#include <optional>

#include "ops/common.h"

namespace stoker::ops {

/// The elements of a small tensor, if constants determine them.
std::optional<std::vector<double>> known_reals(Edge x);
std::optional<Integers> known_integers(Edge x);

/// The elements of a small tensor as integers, if constants and symbols determine them.
std::optional<Dims> known_sizes(Edge x);
/// The same, or else symbols that the run reads from it.
Dims sizes_from(Edge x, shape::Bounds bounds = {-shape::infinity, shape::infinity});
/// The same, for a shape: the run fails if one is negative.
Dims extents_from(Edge x);
/// For a tensor of one element.
Dim size_from(Edge x, shape::Bounds bounds = {-shape::infinity, shape::infinity});

/// A cast. A few floats that are known become integers that are, which arithmetic on shapes can go on with.
Edge cast_sizes(Edge x, DataType type);

/// An int64 vector.
Edge as_vector(Graph& graph, const Dims& elements);

/// Element `index` of a vector, as a scalar that depends on no other part of a concatenation.
Edge element(Edge vector, std::int64_t index);

/// The inputs of their graph that these depend on.
Edges inputs_used_by(Edges pending);
/// A larger input is data. Building anew for each of its values would be no service.
inline constexpr std::int64_t largest_structural_input = 64;
/// Settles a condition on sizes as it is at their optimum, and makes the run check it.
bool assume(Graph& graph, const Dim& condition);

}  // namespace stoker::ops
