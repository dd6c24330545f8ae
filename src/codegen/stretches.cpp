// Work is put off until the host needs its result, so that stretches are as long as they can be.

#include "codegen/stretches.h"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/rewrite.h"

namespace stoker::codegen {
namespace {

using ir::Edge;
using ir::Edges;

Dim bytes_of(DataType type, const Dims& shape) {
  return shape::product(shape) * static_cast<std::int64_t>(size_of(type));
}

Edges edges_of(std::span<const ir::Port> ports) {
  Edges edges;
  for (const ir::Port& port : ports) edges.push_back(port.edge);
  return edges;
}

// What each of the `fresh` symbols is in `values`, whose shapes stand as `patterns` elsewhere.
Dims match_symbols(const Dims& fresh, const std::vector<Dims>& patterns, std::span<const Edge> values) {
  Dims matched(fresh.size());
  for (std::size_t i = 0; i < patterns.size(); ++i) {
    for (std::size_t axis = 0; axis < patterns[i].size(); ++axis) {
      const auto found = std::ranges::find(fresh, patterns[i][axis]);
      if (found != fresh.end()) matched[found - fresh.begin()] = values[i]->shape[axis];
    }
  }
  return matched;
}

class Lowering {
 public:
  /// Lowers everything that the host's nodes need. The outputs are left to `compute`.
  Lowering(const ir::Graph& graph, std::span<const BufferId> inputs, Target& target, PlanBuilder& plan)
      : actions(plan),
        graph_(graph),
        uses_(graph),
        target_(target),
        plan_(plan),
        buffers_(graph.nodes().size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i) buffers_[graph.inputs()[i].edge->id] = inputs[i];
    for (const ir::Node& node : graph.nodes()) {
      if (node.is_for_host() && uses_.is_live(&node)) lower_host_node(&node);
    }
  }

  /// Runs a stretch that meets the demands, and the checks on data that are still open.
  void compute(std::vector<Demand> demands) {
    const Edges nodes = missing_nodes(demands);
    keep_shared_values(nodes, demands);
    if (nodes.empty()) return;

    const std::shared_ptr<ir::Graph> part = graph_.create_related();
    Stretch stretch{part};
    std::unordered_map<int, Edge> copies;
    for (const Edge node : nodes) {
      part->origin = node->origin;
      if (buffers_[node->id] && !node->is<ir::Constant>()) {
        copies[node->id] = part->add_input({}, {node->type, node->shape});
        stretch.inputs.push_back(*buffers_[node->id]);
        continue;
      }
      Edges operands;
      for (const Edge operand : node->operands) operands.push_back(copies.at(operand->id));
      copies[node->id] = ir::copy_node(*part, node, operands);
    }
    for (const Demand& demand : demands) {
      part->add_output({}, ir::cast(copies.at(demand.value->id), demand.type));
      stretch.outputs.push_back(demand.buffer);
      if (demand.type == demand.value->type) buffers_[demand.value->id] = demand.buffer;
    }
    actions.allocate(stretch.outputs);
    actions.run(target_.lower(stretch, plan_));
  }

  Actions actions;

 private:
  /// A scalar as the host will know it, and the symbol to read it into, if it comes from data.
  struct HostScalar {
    Dim value;
    std::optional<BufferId> buffer;
  };

  // The nodes that the demands depend on, in order, back to those that are already in buffers.
  Edges missing_nodes(const std::vector<Demand>& demands) {
    Edges nodes;
    std::unordered_set<int> seen;
    const auto visit = [&](Edge node) {
      if (seen.insert(node->id).second) nodes.push_back(node);
    };
    for (const Edge check : std::exchange(open_checks_, {})) visit(check);
    for (const Demand& demand : demands) visit(demand.value);
    for (std::size_t next = 0; next < nodes.size(); ++next) {
      if (!buffers_[nodes[next]->id]) std::ranges::for_each(nodes[next]->operands, visit);
    }
    std::ranges::sort(nodes, {}, [](Edge node) { return node->id; });
    return nodes;
  }

  // Demands each value that a later stretch needs too, unless it costs nothing to make again.
  void keep_shared_values(const Edges& nodes, std::vector<Demand>& demands) {
    std::unordered_set<int> demanded;
    for (const Demand& demand : demands) demanded.insert(demand.value->id);
    for (const Edge node : nodes) lowered_.insert(node->id);
    for (const Edge node : nodes) {
      if (buffers_[node->id] || demanded.contains(node->id) || node->operands.empty()) continue;
      const auto is_to_come = [&](Edge user) { return !lowered_.contains(user->id); };
      if (uses_.is_output(node) || std::ranges::any_of(uses_.users(node), is_to_come)) {
        demands.push_back({node, plan_.lasting(node->bytes())});
      }
    }
  }

  BufferId demand_buffer(Edge value, std::vector<Demand>& demands) {
    if (const auto* constant = value->as<ir::Constant>()) return plan_.weight(constant->bytes);
    if (buffers_[value->id]) return *buffers_[value->id];
    return demands.emplace_back(Demand{value, plan_.lasting(value->bytes())}).buffer;
  }

  std::vector<BufferId> demand_buffers(std::span<const Edge> values, std::vector<Demand>& demands) {
    std::vector<BufferId> buffers;
    for (const Edge value : values) buffers.push_back(demand_buffer(value, demands));
    return buffers;
  }

  HostScalar demand_scalar(Edge value, std::vector<Demand>& demands) {
    if (const std::optional<Dims> known = ir::known_dims(value)) return {known->front()};
    return {add_symbol("scalar", {-shape::infinity, shape::infinity}),
            demands.emplace_back(Demand{value, plan_.lasting(sizeof(std::int64_t)), DataType::int64}).buffer};
  }

  void read(const HostScalar& scalar) {
    if (scalar.buffer) actions.read_symbols({scalar.value}, *scalar.buffer);
  }

  Dim add_symbol(const std::string& name, shape::Bounds bounds) const {
    return graph_.create_related()->add_symbol(name, bounds);
  }

  void set_results(Edge region, const std::vector<BufferId>& buffers) {
    for (const Edge result : uses_.users(region))
      buffers_[result->id] = buffers[result->as<ir::Result>()->index];
  }

  void lower_host_node(Edge node) {
    lowered_.insert(node->id);
    if (const auto* check = node->as<ir::Assert>()) {
      if (const std::optional<Dims> known = ir::known_dims(node->operands[0])) {
        actions.check(known->front(), check->message);
      } else {
        open_checks_.push_back(node);
      }
    }
    if (const auto* op = node->as<ir::ReadDim>()) lower_read(node, *op);
    if (const auto* op = node->as<ir::If>()) lower_if(node, *op);
    if (const auto* op = node->as<ir::Loop>()) lower_loop(node, *op);
  }

  void lower_read(Edge node, const ir::ReadDim& op) {
    if (const std::optional<Dims> known = ir::known_dims(node->operands[0])) {
      actions.set_symbols(op.symbols, *known);
      return;
    }
    std::vector<Demand> demands;
    const BufferId buffer = demand_buffer(node->operands[0], demands);
    compute(std::move(demands));
    actions.read_symbols(op.symbols, buffer);
  }

  void lower_if(Edge node, const ir::If& op) {
    std::vector<Demand> demands;
    const HostScalar condition = demand_scalar(node->operands[0], demands);
    const std::vector<BufferId> arguments = demand_buffers(std::span(node->operands).subspan(1), demands);
    compute(std::move(demands));
    read(condition);

    std::vector<BufferId> results;
    std::vector<Dims> shapes;
    for (const ir::TensorType& result : op.results) {
      results.push_back(plan_.lasting(bytes_of(result.type, result.shape)));
      shapes.push_back(result.shape);
    }
    const auto lower_branch = [&](const ir::Graph& graph) {
      Lowering branch(graph, arguments, target_, plan_);
      const Edges outputs = edges_of(graph.outputs());
      branch.actions.set_symbols(op.fresh, match_symbols(op.fresh, shapes, outputs));
      std::vector<Demand> wanted;
      for (std::size_t i = 0; i < outputs.size(); ++i) wanted.push_back({outputs[i], results[i]});
      branch.compute(std::move(wanted));
      return std::move(branch.actions);
    };
    Actions then_actions = lower_branch(*op.then_branch);
    actions.choose(condition.value, std::move(then_actions), lower_branch(*op.else_branch));
    set_results(node, results);
  }

  /// What a loop keeps between iterations.
  struct LoopState {
    Dim goes_on;
    std::vector<Dims> shapes;
    /// The carried values' buffers, then the arguments'.
    std::vector<BufferId> inputs;
    /// The carried values' buffers, then the stacked rows'.
    std::vector<BufferId> results;
  };

  void lower_loop(Edge node, const ir::Loop& op) {
    std::vector<Demand> demands;
    const HostScalar limit = demand_scalar(node->operands[0], demands);
    const HostScalar condition = demand_scalar(node->operands[1], demands);
    const std::span<const Edge> operands = std::span(node->operands).subspan(2);
    LoopState state{add_symbol("goes_on", {0, 1}), {}, demand_buffers(operands, demands)};
    compute(std::move(demands));
    read(limit);
    read(condition);

    for (int i = 0; i < op.carried; ++i) {
      const Edge carried = op.body->inputs()[i].edge;
      state.shapes.push_back(carried->shape);
      state.results.push_back(plan_.lasting(carried->bytes()));
    }
    actions.set_symbols({op.count, state.goes_on}, {0, condition.value});
    actions.set_symbols(op.fresh, match_symbols(op.fresh, state.shapes, operands));
    actions.allocate(state.results);
    for (int i = 0; i < op.carried; ++i)
      actions.copy(std::exchange(state.inputs[i], state.results[i]), state.results[i]);
    actions.repeat(state.goes_on * shape::less(op.count, limit.value), lower_body(op, state));
    set_results(node, state.results);
  }

  // The next carried values have buffers and symbols of their own until the body has read the last ones.
  Actions lower_body(const ir::Loop& op, LoopState& state) {
    Lowering body(*op.body, state.inputs, target_, plan_);
    const Edges outputs = edges_of(op.body->outputs());
    const std::span<const Edge> carried = std::span(outputs).subspan(1, op.carried);
    const std::span<const Edge> rows = std::span(outputs).subspan(1 + op.carried);

    Dims next_fresh;
    for (const Dim& symbol : op.fresh) next_fresh.push_back(add_symbol("next", symbol.bounds()));
    const auto as_next = [&](const shape::Symbol& symbol) -> std::optional<Dim> {
      const auto found = std::ranges::find(op.fresh, Dim(symbol));
      return found == op.fresh.end() ? std::nullopt : std::optional(next_fresh[found - op.fresh.begin()]);
    };
    std::vector<Demand> demands;
    for (int i = 0; i < op.carried; ++i) {
      demands.push_back({carried[i], plan_.lasting(substitute(op.body->inputs()[i].edge->bytes(), as_next))});
    }
    const std::vector<BufferId> row_buffers = body.demand_buffers(rows, demands);
    const HostScalar condition = body.demand_scalar(outputs[0], demands);
    body.actions.set_symbols(next_fresh, match_symbols(op.fresh, state.shapes, carried));
    body.compute(demands);
    body.read(condition);

    const std::vector<BufferId> current = state.results;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Dim size = op.count * rows[i]->bytes();
      body.actions.append(row_buffers[i],
                          state.results.emplace_back(plan_.add_buffer(plan::Storage::pooled, size)), size);
    }
    body.actions.set_symbols({op.count, state.goes_on}, {op.count + 1, condition.value});
    body.actions.set_symbols(op.fresh, next_fresh);
    body.actions.allocate(current);
    for (int i = 0; i < op.carried; ++i) body.actions.copy(demands[i].buffer, current[i]);
    return std::move(body.actions);
  }

  const ir::Graph& graph_;
  ir::Uses uses_;
  Target& target_;
  PlanBuilder& plan_;
  std::vector<std::optional<BufferId>> buffers_;
  std::unordered_set<int> lowered_;
  Edges open_checks_;
};

}  // namespace

Actions cut_into_stretches(const ir::Graph& graph, std::span<const BufferId> inputs,
                           std::vector<Demand> demands, Target& target, PlanBuilder& plan) {
  Lowering lowering(graph, inputs, target, plan);
  lowering.compute(std::move(demands));
  return std::move(lowering.actions);
}

}  // namespace stoker::codegen
