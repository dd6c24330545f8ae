#include "support/sketch.h"

#include <cmath>

#include "support/tensors.h"

namespace stoker::test {
namespace {

using namespace ir;

Shape typical(const Dims& dims) {
  Shape shape;
  for (const Dim& dim : dims) shape.push_back(dim.hint());
  return shape;
}

}  // namespace

Edge Sketch::input(const Dims& shape, DataType type, double low, double high) {
  inputs.push_back(random_tensor(type, typical(shape), ++seed_, low, high));
  return graph.add_input("input" + std::to_string(inputs.size()), {type, shape});
}

Edge Sketch::weights(const Dims& shape, double bound, DataType type) {
  const Tensor values = random_tensor(type, typical(shape), ++seed_, -bound, bound);
  return constant(graph, {type, shape},
                  Bytes::copy_of({static_cast<const std::byte*>(values.data()), values.bytes()}));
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
