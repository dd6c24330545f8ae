#include <algorithm>
#include <map>

#include "ir/builder.h"
#include "ir/rewrite.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ir;

// Beyond this, computing rows that nobody wants costs more than a wait.
constexpr std::int64_t max_elements_at_bound = std::int64_t{1} << 24;

/// The one axis of a node whose size is a multiple of a count.
struct Rows {
  int axis;
  Dim count;
};

class Counts {
 public:
  explicit Counts(const Graph& graph) : graph_(graph), uses_(graph), rows_(graph.nodes().size()) {}

  bool can_stay() {
    if (std::ranges::none_of(graph_.nodes(), &Node::is<ReadDim>)) return false;
    const auto is_bounded = [](const Port& input) {
      return input.edge->elements().bounds().max != shape::infinity;
    };
    if (!std::ranges::all_of(graph_.inputs(), is_bounded)) return false;
    for (const Node& node : graph_.nodes()) {
      if (uses_.is_live(&node) && !admit(node)) return false;
    }
    return !bounds_.empty() && std::ranges::all_of(graph_.outputs(), [&](const Port& output) {
      return is_dense_prefix(*output.edge);
    });
  }

  Counted rewrite_at_bounds() {
    std::vector<OutputCount> counts;
    const GraphPtr rewritten = rewrite(
        graph_, [&](Graph& copy, Edge old, const Edges& operands) { return at_bound(copy, *old, operands); });
    for (int i = 0; i < std::ssize(graph_.outputs()); ++i) {
      const std::optional<Rows>& rows = rows_[graph_.outputs()[i].edge->id];
      if (!rows) continue;
      const Edge counter = counters_.at(id_of(rows->count));
      counts.push_back({i, rows->axis, static_cast<int>(rewritten->outputs().size())});
      counter->graph->add_output({}, counter);
    }
    return {rewritten, counts};
  }

 private:
  static int id_of(const Dim& count) { return count.symbol()->id; }

  bool is_counted(const Dim& dim) const {
    return any_symbol(dim, [&](const shape::Symbol& symbol) { return symbols_.contains(symbol.id); });
  }

  bool any_counted(const Dims& dims) const {
    return std::ranges::any_of(dims, [&](const Dim& dim) { return is_counted(dim); });
  }

  Dims at_bound(Dims shape) const {
    for (Dim& dim : shape) {
      dim = substitute(dim, [&](const shape::Symbol& symbol) {
        return bounds_.contains(symbol.id) ? std::optional(bounds_.at(symbol.id)) : std::nullopt;
      });
    }
    return shape;
  }

  static Dim before(const Node& node, int axis) { return shape::product(std::span(node.shape).first(axis)); }

  bool is_dense_prefix(const Node& node) const {
    const std::optional<Rows>& rows = rows_[node.id];
    return !rows || (before(node, rows->axis) == 1 && node.shape[rows->axis] == rows->count);
  }

  bool find_rows(const Node& node) {
    for (int axis = 0; axis < node.rank(); ++axis) {
      const Dim& size = node.shape[axis];
      if (!is_counted(size)) continue;
      const auto count = std::ranges::find_if(symbols_, [&](const auto& entry) {
        return shape::is_multiple(size, entry.second) && !is_counted(size / entry.second);
      });
      if (rows_[node.id] || count == symbols_.end()) return false;
      rows_[node.id] = {axis, count->second};
    }
    return true;
  }

  bool admit(const Node& node) {
    if (const auto* read = node.as<ReadDim>()) {
      symbols_.emplace(id_of(read->symbols[0]), read->symbols[0]);
      return read->symbols.size() == 1;
    }
    if (node.is<If, Loop>() || !find_rows(node)) return false;
    if (const auto* value = node.as<DimValue>()) return !any_counted(value->elements);
    if (node.is<Slice>() && any_counted(node.as<Slice>()->starts)) return false;
    if (node.is<Pad>() && any_counted(node.as<Pad>()->before)) return false;
    const std::optional<Rows>& rows = rows_[node.id];
    if (!rows)
      return node.is<Reduce>() ||
             std::ranges::none_of(node.operands, [&](Edge x) { return rows_[x->id].has_value(); });
    return keeps_rows_apart(node, *rows) && bounds_.contains(id_of(rows->count)) &&
           shape::product(at_bound(node.shape)).bounds().max <= max_elements_at_bound;
  }

  // Whether each row of the result depends on no later row of an operand.
  bool keeps_rows_apart(const Node& node, const Rows& rows) {
    const Edge x = node.operands.empty() ? Edge() : node.operands[0];
    if (const auto* slice = node.as<Slice>()) {
      if (slice->starts[rows.axis] != 0 || slice->steps[rows.axis] != 1) return false;
      if (rows_[x->id]) return x->shape[rows.axis] == node.shape[rows.axis];
      // The first rows of a tensor: this is where a count gets its bound.
      const Dim& bound = bounds_.try_emplace(id_of(rows.count), x->shape[rows.axis]).first->second;
      return node.shape[rows.axis] == rows.count && bound == x->shape[rows.axis];
    }
    if (node.is<Reshape>()) {
      const std::optional<Rows>& source = rows_[x->id];
      return source && source->count == rows.count && before(*x, source->axis) == before(node, rows.axis);
    }
    if (node.is<Broadcast>()) return x->shape[rows.axis] == 1 || x->shape[rows.axis] == node.shape[rows.axis];
    if (const auto* gather = node.as<Gather>())
      return !is_counted(x->shape[gather->axis]) && x->shape[gather->axis].bounds().min > 0;
    if (const auto* concat = node.as<Concat>()) return concat->axis != rows.axis;
    return node.is<Map, Transpose, Iota, Reduce>();
  }

  // Which of the operand's rows are within the count, shaped to broadcast.
  Edge is_wanted(Graph& graph, Edge old_operand) const {
    const auto& [axis, count] = *rows_[old_operand->id];
    Dims shape(old_operand->rank(), 1);
    shape[axis] = at_bound(old_operand->shape)[axis];
    const Edge end = counters_.at(id_of(count)) * dim_value(graph, old_operand->shape[axis] / count);
    return map(Opcode::less, {reshape(iota(graph, shape[axis]), shape), end});
  }

  Edge at_bound(Graph& graph, const Node& old, Edges operands) {
    if (const auto* read = old.as<ReadDim>()) {
      const Dim& count = read->symbols[0];
      const Edge counter = counters_[id_of(count)] = reshape(operands[0], {});
      const Dim most = bounds_.contains(id_of(count))
                           ? shape::min(bounds_.at(id_of(count)), count.bounds().max)
                           : count.bounds().max;
      const Edge clamped =
          map(Opcode::min,
              {map(Opcode::max, {counter, dim_value(graph, count.bounds().min)}), dim_value(graph, most)});
      require(map(Opcode::equal, {counter, clamped}), "the data gives a size that is outside its range");
      return counter;
    }
    // The rows beyond the count hold anything, and must neither fail the run nor enter a result.
    if (old.is<Gather>() && rows_[old.operands[1]->id]) {
      operands[1] = select(is_wanted(graph, old.operands[1]), operands[1], number_like(operands[1], 0));
    }
    const auto* reduce = old.as<Reduce>();
    if (reduce && rows_[old.operands[0]->id] && !rows_[old.id]) {
      // What a reduction makes of no elements is what changes nothing.
      const Edge nothing = broadcast(number_like(operands[0], 0), {0});
      operands[0] =
          select(is_wanted(graph, old.operands[0]), operands[0], ir::reduce(reduce->reduction, nothing, {0}));
    }
    return graph.add(old.op, operands, {old.type, at_bound(old.shape)});
  }

  const Graph& graph_;
  Uses uses_;
  std::vector<std::optional<Rows>> rows_;
  // By the id of a symbol that comes from data.
  std::map<int, Dim> symbols_, bounds_;
  std::map<int, Edge> counters_;
};

}  // namespace

std::optional<Counted> keep_counts_on_device(const Graph& graph) {
  Counts counts(graph);
  return counts.can_stay() ? std::optional(counts.rewrite_at_bounds()) : std::nullopt;
}

}  // namespace stoker::passes
