#include "support/graphs.h"

#include <cmath>

#include "ir/builder.h"
#include "support/run.h"
#include "support/tensors.h"

namespace stoker::test {
namespace {

using enum DataType;

Tensor first_weights() { return random_tensor(fp32, {16, 32}, 1); }
Tensor second_weights() { return random_tensor(fp32, {32, 8}, 2); }

std::vector<double> product(const std::vector<double>& rows, const Tensor& matrix) {
  const std::vector<double> weights = values_of(matrix);
  const std::size_t depth = matrix.shape()[0];
  const std::size_t width = matrix.shape()[1];
  std::vector<double> result(rows.size() / depth * width);
  for (std::size_t i = 0; i < result.size(); ++i) {
    for (std::size_t k = 0; k < depth; ++k)
      result[i] += rows[i / width * depth + k] * weights[k * width + i % width];
  }
  return result;
}

}  // namespace

ir::Edge constant(ir::Graph& graph, const Tensor& host) {
  return ir::constant(graph, {host.type(), {host.shape().begin(), host.shape().end()}},
                      Bytes::copy_of({static_cast<const std::byte*>(host.data()), host.bytes()}));
}

Engine build_layers(BuildOptions options, const std::optional<ShapeRange>& range) {
  ir::Graph graph;
  graph.metadata["author"] = "test";
  const ir::Edge x = graph.add_input("x", {fp32, {graph.add_symbol("batch"), 16}});
  graph.origin = "first";
  const ir::Edge hidden = ir::map(ir::Opcode::tanh, {matmul(x, constant(graph, first_weights()))});
  graph.origin = "second";
  graph.add_output("y", matmul(hidden, constant(graph, second_weights())));
  if (range) options.shapes["x"] = *range;
  return build_graph(graph, options);
}

Tensor layers_input(std::int64_t batch, std::uint32_t seed) { return random_tensor(fp32, {batch, 16}, seed); }

double layers_error(const Tensor& y, const Tensor& x) {
  std::vector<double> hidden = product(values_of(x), first_weights());
  for (double& value : hidden) value = std::tanh(value);
  return relative_error(values_of(y), product(hidden, second_weights()));
}

Engine build_prefix(const BuildOptions& options, std::int64_t bound) {
  ir::Graph graph;
  const ir::Edge x = graph.add_input("x", {fp32, {8}});
  const Dim count = read_dims(graph.add_input("count", {int64, {1}}), {0, bound}).front();
  require(graph, shape::less_equal(count, 8), "the count is over 8");
  graph.add_output("first", slice_axis(x, 0, 0, count) * 2);
  return build_graph(graph, options);
}

Engine build_counter(const BuildOptions& options) {
  ir::Graph graph;
  const ir::Edge x = graph.add_input("x", {fp32, {2}});
  const ir::Edge steps = graph.add_input("steps", {int64, {}});
  const std::shared_ptr<ir::Graph> body = graph.create_related();
  const ir::Edge next = body->add_input("value", {fp32, {2}}) + 1;
  body->add_output("goes_on", integer(*body, boolean, 1));
  body->add_output("value", next);
  body->add_output("row", next);
  const ir::Edges results = ir::loop({.body = body, .carried = 1, .count = graph.add_symbol("count")},
                                     {steps, integer(graph, boolean, 1), x});
  graph.add_output("last", results[0]);
  graph.add_output("trace", results[1]);
  return build_graph(graph, options);
}

}  // namespace stoker::test
