#include "eval/evaluate.h"

#include <stoker/context.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "codegen/cpu/target.h"
#include "codegen/lower.h"
#include "eval/budget.h"
#include "ir/builder.h"
#include "ir/rewrite.h"
#include "ir/simplify.h"
#include "runtime/from_image.h"

namespace stoker::eval {
namespace {

using ir::Edge;
using ir::Edges;

// A constant in a mapped file may start anywhere.
Bytes aligned(const Bytes& bytes, DataType type) {
  return reinterpret_cast<std::uintptr_t>(bytes.data()) % size_of(type) == 0 ? bytes
                                                                             : Bytes::copy_of(bytes.view());
}

}  // namespace

Edges closure_of(const Edges& roots) {
  Edges nodes;
  std::unordered_set<int> seen;
  const auto visit = [&](Edge node) {
    if (seen.insert(node->id).second) nodes.push_back(node);
  };
  std::ranges::for_each(roots, visit);
  for (std::size_t next = 0; next < nodes.size(); ++next) std::ranges::for_each(nodes[next]->operands, visit);
  std::ranges::sort(nodes, {}, [](Edge node) { return node->id; });
  return nodes;
}

std::vector<Bytes> evaluate(const Edges& nodes) {
  // Large constants become inputs, so that they are not copied into the plan.
  ir::Graph graph;
  std::vector<Bytes> arguments;
  std::vector<const void*> inputs;
  std::unordered_map<int, Edge> copies;
  for (const Edge node : closure_of(nodes)) {
    graph.origin = node->origin;
    const auto* constant = node->as<ir::Constant>();
    if (constant && node->elements().value() > ir::max_dim_elements) {
      copies[node->id] = graph.add_input(std::to_string(node->id), {node->type, node->shape});
      inputs.push_back(arguments.emplace_back(aligned(constant->bytes, node->type)).data());
      continue;
    }
    Edges operands;
    for (const Edge operand : node->operands) operands.push_back(copies.at(operand->id));
    copies[node->id] = ir::copy_node(graph, node, operands);
  }

  std::vector<Bytes> results;
  std::vector<void*> outputs;
  for (const Edge node : nodes) {
    if (const auto* constant = node->as<ir::Constant>()) {
      results.push_back(constant->bytes);
      continue;
    }
    graph.add_output("result" + std::to_string(outputs.size()), copies.at(node->id));
    results.push_back(
        Bytes::make(node->bytes().value(), [&](std::span<std::byte> to) { outputs.push_back(to.data()); }));
  }
  if (outputs.empty()) return results;

  codegen::PlanBuilder plan;
  codegen::lower(graph, *codegen::make_cpu_target(Precision::fp32), plan);
  runtime::engine_from_image(plan.finish(), cpu()).create_context().infer(inputs, outputs);
  return results;
}

bool is_affordable(Edge x) {
  const Edges nodes = closure_of({x});
  Budget budget(nodes);
  return std::ranges::all_of(nodes, [&](Edge node) { return budget.try_compute(*node); });
}

Edge fold(Edge x) {
  if (x->is<ir::Constant>()) return x;
  if (!is_affordable(x))
    fail(ErrorCode::unsupported, "a value that the build needs takes more work than constant folding may do");
  return ir::constant(*x->graph, {x->type, x->shape}, evaluate({x}).front());
}

}  // namespace stoker::eval
