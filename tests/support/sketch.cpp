#include "support/sketch.h"

#include <cmath>

#include "support/graphs.h"
#include "support/tensors.h"

namespace stoker::test {

using namespace ir;

Dim Sketch::varying(std::int64_t size, std::int64_t most, std::optional<std::int64_t> optimum) {
  Dim dim = graph.add_symbol("n", {1, most}, optimum.value_or(size));
  sizes_[dim.symbol()->id] = size;
  return dim;
}

Shape Sketch::sizes_of(const Dims& dims) const {
  Shape shape;
  for (const Dim& dim : dims)
    shape.push_back(
        substitute(dim, [&](const shape::Symbol& symbol) { return Dim(sizes_.at(symbol.id)); }).value());
  return shape;
}

Edge Sketch::input(const Dims& shape, DataType type, double low, double high) {
  inputs.push_back(random_tensor(type, sizes_of(shape), ++seed_, low, high));
  return graph.add_input("input" + std::to_string(inputs.size()), {type, shape});
}

Edge Sketch::weights(const Dims& shape, double bound, DataType type) {
  return constant(graph, random_tensor(type, sizes_of(shape), ++seed_, -bound, bound));
}

Edge Sketch::conv(Edge x, std::int64_t outputs, const std::vector<Sliding>& axes, std::int64_t groups) {
  Dims shape{outputs};
  for (const Sliding& axis : axes) shape.emplace_back(axis.size);
  shape.push_back(x->shape.back() / groups);
  const Edge product =
      ir::conv(x, weights(shape, std::sqrt(3.0 * outputs / shape::product(shape).value())), axes, groups);
  return product + weights({outputs}, 0.3);
}

Edge Sketch::linear(Edge x, std::int64_t outputs) {
  const Edge product =
      matmul(x, weights({x->shape.back(), outputs}, std::sqrt(3.0 / x->shape.back().value())));
  return product + weights({outputs}, 0.3);
}

void Sketch::finish(const Edges& outputs) {
  for (const Edge output : outputs)
    graph.add_output("output" + std::to_string(graph.outputs().size()), output);
}

}  // namespace stoker::test
