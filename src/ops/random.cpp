#include "ops/random.h"

#include <cmath>
#include <numbers>

#include "ops/elementwise.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

Edge times(Edge x, std::uint64_t factor) {
  return x * integer(*x->graph, DataType::uint64, static_cast<std::int64_t>(factor));
}

// The output function of Steele, Lea and Flood's SplitMix64.
Edge mix(Edge z) {
  z = times(z ^ shift_right(z, 30), 0xBF58476D1CE4E5B9);
  z = times(z ^ shift_right(z, 27), 0x94D049BB133111EB);
  return z ^ shift_right(z, 31);
}

}  // namespace

Edge random_uniform(Graph& graph, DataType type, const Dims& shape, const Dim& seed) {
  const Edge position = cast(reshape(iota(graph, shape::product(shape)), shape), DataType::uint64);
  const Edge bits =
      mix(mix(cast(dim_value(graph, seed), DataType::uint64)) + times(position + 1, 0x9E3779B97F4A7C15));
  const int precision = type == DataType::fp64 ? 53 : 24;
  return cast(shift_right(bits, 64 - precision), type == DataType::fp64 ? type : DataType::fp32) *
         std::ldexp(1.0, -precision);
}

// Box and Muller's transform.
Edge random_normal(Graph& graph, DataType type, const Dims& shape, const Dim& seed) {
  const Edge radius = sqrt(log(1 - random_uniform(graph, type, shape, seed)) * -2);
  return radius * cos(random_uniform(graph, type, shape, -1 - seed) * (2 * std::numbers::pi));
}

}  // namespace stoker::ops
