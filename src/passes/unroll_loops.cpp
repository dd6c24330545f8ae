#include <algorithm>
#include <span>
#include <unordered_map>

#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ops/movement.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

constexpr std::int64_t iterations_in_a_turn = 8;
// A larger body keeps the device busy for as long as the host takes to queue it.
constexpr std::size_t most_body_nodes = 200;

// Nothing unless the shapes tell, and the body needs no word from the host.
std::optional<Dim> count_iterations(const Loop& loop, const Edges& operands) {
  const Graph& body = *loop.body;
  const std::optional<Dims> limit = known_dims(operands[0]);
  const bool runs_to_limit = uniform_value(operands[1]) == 1 && uniform_value(body.outputs()[0].edge) == 1;
  if (!limit || limit->front() == shape::infinity || !runs_to_limit || !loop.fresh.empty() ||
      body.nodes().size() > most_body_nodes ||
      std::ranges::any_of(body.nodes(), &Node::is<ReadDim, If, Loop>))
    return std::nullopt;
  return max(limit->front(), 0);
}

void set_symbols(Graph& graph, const Dims& symbols, const Dims& values) {
  graph.add(ReadDim{symbols}, {dim_values(graph, {DataType::int64, {std::ssize(values)}}, values)},
            {DataType::boolean, {}});
}

// Runs `width` iterations of a loop in each of `turns`, from iteration `first` on. Gives the loop's results.
Edges run_in_turns(Graph& graph, const Loop& old, Edges inputs, const Dim& first, const Dim& turns,
                   std::int64_t width) {
  const std::shared_ptr<Graph> body = graph.create_related();
  body->origin = graph.origin;
  const Loop turning{body, old.carried,
                     graph.add_symbol("turns", {0, std::max<std::int64_t>(turns.bounds().max, 1)})};
  Edges arguments;
  for (const Edge input : inputs) arguments.push_back(body->add_input({}, {input->type, input->shape}));

  // With a symbol for each index, the iterations differ only in their kernels' arguments.
  Dims indices, values;
  for (std::int64_t i = 0; i < width; ++i) {
    indices.push_back(body->add_symbol("iteration", old.count.bounds()));
    values.push_back(first + turning.count * width + i);
  }
  set_symbols(*body, indices, values);

  std::vector<Edges> rows(old.body->outputs().size() - 1 - old.carried);
  for (const Dim& index : indices) {
    const Edges outputs = inline_region(*body, *old.body, arguments, old.count, index);
    std::ranges::copy(std::span(outputs).subspan(1, old.carried), arguments.begin());
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i].push_back(ops::unsqueeze(outputs[1 + old.carried + i], {0}));
  }
  body->add_output({}, number(*body, DataType::boolean, 1));
  for (const Edge carried : std::span(arguments).first(old.carried)) body->add_output({}, carried);
  for (const Edges& parts : rows) body->add_output({}, concat(parts, 0));

  inputs.insert(inputs.begin(), {dim_value(graph, turns), number(graph, DataType::boolean, 1)});
  Edges results = loop(turning, inputs);
  for (Edge& stacked : std::span(results).subspan(old.carried)) stacked = ops::flatten(stacked, 0, 2);
  return results;
}

// Whole turns, and then the iterations that are left.
Edges unroll(Graph& graph, const Loop& loop, Edges inputs, const Dim& iterations) {
  const Dim turns = iterations / iterations_in_a_turn;
  const Dim done = turns * iterations_in_a_turn;
  Edges results = run_in_turns(graph, loop, inputs, 0, turns, iterations_in_a_turn);
  if (done != iterations) {
    std::ranges::copy_n(results.begin(), loop.carried, inputs.begin());
    const Edges rest = run_in_turns(graph, loop, inputs, done, iterations - done, 1);
    for (int i = 0; i < std::ssize(results); ++i)
      results[i] = i < loop.carried ? rest[i] : concat({results[i], rest[i]}, 0);
  }
  set_symbols(graph, {loop.count}, {iterations});
  return results;
}

}  // namespace

GraphPtr unroll_loops(const Graph& graph) {
  std::unordered_map<int, Edges> unrolled;
  return rewrite(graph, [&](Graph& copy, Edge old, const Edges& in) {
    if (const auto* result = old->as<Result>(); result && unrolled.contains(old->operands[0]->id))
      return require_shape(unrolled[old->operands[0]->id][result->index], old->shape, "an unrolled loop");
    const auto* loop = old->as<Loop>();
    const std::optional<Dim> iterations = loop ? count_iterations(*loop, in) : std::nullopt;
    if (!iterations || iterations->bounds().max < 2 * iterations_in_a_turn) return Edge();
    unrolled[old->id] = unroll(copy, *loop, {in.begin() + 2, in.end()}, *iterations);
    // Only its results read a loop, and they are replaced too.
    return in[0];
  });
}

}  // namespace stoker::passes
