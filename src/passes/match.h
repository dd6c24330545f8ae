#pragma once

// Ways to read arithmetic that do not depend on the order in which an exporter wrote it.

#include <optional>

#include "ir/graph.h"

namespace stoker::passes {

/// The value of a float constant with one element.
std::optional<double> scalar_value(ir::Edge x);

/// Whether a model's constant is `wanted`, to the precision of its type.
bool is_close(double value, double wanted, DataType type);

/// What `x` is made from, looking through casts between floats.
ir::Edge skip_casts(ir::Edge x);

/// A value as a scalar times some factors, over some divisors.
struct Product {
  double scale = 1;
  ir::Edges factors, divisors;
};
Product as_product(ir::Edge x);

/// A value as a scalar times one other value, which may be the value itself.
struct Scaled {
  double scale;
  ir::Edge value;
};
Scaled as_scaled(ir::Edge x);

/// A value as a scalar plus one other value, which may be the value itself.
struct Shifted {
  double shift;
  ir::Edge value;
};
Shifted as_shifted(ir::Edge x);

}  // namespace stoker::passes
