#pragma once

// Small graphs with known results, for tests of what surrounds a graph.

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <memory>

#include "ir/graph.h"

namespace stoker::test {

ir::Edge constant(ir::Graph& graph, const Tensor& host);

/// Two dense layers, from "x" [batch, 16] to "y" [batch, 8]. The default is any batch.
Engine build_layers(BuildOptions options, const std::optional<ShapeRange>& range = {});
inline ShapeRange batches(std::int64_t min, std::int64_t opt, std::int64_t max) {
  return {{min, 16}, {opt, 16}, {max, 16}};
}
Tensor layers_input(std::int64_t batch, std::uint32_t seed);
/// How far `y` is from the layers' result for `x`.
double layers_error(const Tensor& y, const Tensor& x);

/// "first" is the first `count` of the 8 floats of "x", times 2. With a bound, `count` may not pass it.
Engine build_prefix(const BuildOptions& options, std::int64_t bound = unbounded);

/// A loop of `steps` iterations that adds 1 to "x" [2]. "last" is the end, and "trace" [steps, 2] each value.
Engine build_counter(const BuildOptions& options);

}  // namespace stoker::test
