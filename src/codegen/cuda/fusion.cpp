#include "codegen/cuda/fusion.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "base/data_type.h"
#include "codegen/cuda/half_storage.h"
#include "codegen/cuda/legalize.h"
#include "ir/builder.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// These bound a kernel's source, arguments and registers.
constexpr int max_inlined_cost = 100;
constexpr std::size_t max_epilogue_nodes = 48;
// A few operations cost less to repeat than a kernel of their own.
constexpr int max_repeated_cost = 12;

bool is_source(const Node& node) { return node.operands.empty(); }

// Costs nothing but index arithmetic, or a conversion that a load does anyway.
bool is_view(const Node& node) {
  return node.is<Reshape, Transpose, Broadcast, Slice>() ||
         (node.is_map(Opcode::cast) && is_half(node.operands[0]->type) && node.type == DataType::fp32);
}

bool is_anchor(const Node& node) {
  return !is_source(node) && !is_view(node) && !node.is<Map, Pad, Concat, Gather>();
}

// A guess at whether an epilogue will compute `x`.
bool follows_anchor(Edge x) {
  for (std::size_t depth = 0; depth < max_epilogue_nodes && x->is<Map, Reshape, Transpose>(); ++depth) {
    x = *std::ranges::max_element(x->operands, {},
                                  [](Edge operand) { return operand->is<Constant>() ? -1 : operand->id; });
  }
  return is_anchor(*x);
}

// Whether `node` only pads the rows of a contraction, within the lanes that its last vector has anyway.
bool fills_last_vector(const Node& node, const Node& anchor, const Edges& between) {
  const auto* pad = node.as<Pad>();
  if (!pad || !anchor.is<MatMul, Conv>() || is_depthwise(anchor) || node.rank() == 0 ||
      !node.operands[1]->is<Constant>())
    return false;
  const Dim& columns = anchor.shape.back();
  const auto keeps_rows = [&](Edge x) {
    return !x->is<Transpose>() && x->rank() > 0 && x->shape.back() == columns;
  };
  const Dims& before = node.operands[0]->shape;
  return std::ranges::all_of(between, keeps_rows) && std::ranges::count(pad->before, Dim(0)) == node.rank() &&
         std::equal(before.begin(), before.end() - 1, node.shape.begin()) &&
         shape::less(columns, node.shape.back()) == 1 &&
         shape::less_equal(node.shape.back(), round_up(columns, 8)) == 1;
}

// Whether `user` reads each element of its operand many times.
bool rereads(const Node& user, Edge operand) {
  if (user.is<Conv, Sort, Nms>()) return true;
  if (user.is<Attention>()) return operand == user.operands.back();
  if (const auto* window = user.as<Window>()) {
    return std::ranges::any_of(window->axes, [](const Sliding& axis) { return axis.stride < axis.size; });
  }
  return user.is<Map, Broadcast, Gather>() && operand->elements().hint() * 4 <= user.elements().hint();
}

}  // namespace

Fusion::Fusion(const Graph& graph, const Arithmetic& arithmetic)
    : uses_(graph),
      half_type_(arithmetic.half_type()),
      is_halved_(find_half_storage(graph, arithmetic)),
      is_stored_(graph.nodes().size()),
      is_claimed_(graph.nodes().size()) {
  Edges anchors;
  for (const Node& node : graph.nodes()) {
    if (!uses_.is_live(&node)) continue;
    is_stored_[node.id] = node.is<Input, Constant, Scatter>() || uses_.is_output(&node);
    if (is_anchor(node)) anchors.emplace_back(&node);
  }
  for (const Node& node : graph.nodes()) {
    if (node.is<Concat>() && uses_.is_live(&node)) host_parts(&node);
  }
  for (const Edge anchor : anchors) store_copied_operands(anchor);
  store_shared_values(graph, store_costly_values(graph));

  // Where two anchors meet, the later takes the node, as it has the earlier's result at hand.
  std::map<int, Group> by_result;
  for (const Edge anchor : std::views::reverse(anchors)) {
    const Group group = grow_epilogue(anchor);
    is_stored_[group.result->id] = true;
    by_result.emplace(group.result->id, group);
  }
  for (const Node& node : graph.nodes()) {
    const bool is_host =
        node.is<Concat>() && host_of(node.operands[0]) && host_of(node.operands[0])->concat == &node;
    if (is_stored_[node.id] && !node.is<Input, Constant>() && !is_host)
      by_result.emplace(node.id, Group{{}, {}, &node});
  }
  for (auto& [id, group] : by_result) groups_.push_back(std::move(group));
}

DataType Fusion::stored_type(Edge node) const { return is_halved_[node->id] ? *half_type_ : node->type; }

bool Fusion::is_approximate(Edge node) const { return is_halved_[node->id] || is_half(node->type); }

const Fusion::Host* Fusion::host_of(Edge part) const {
  const auto found = hosts_.find(part->id);
  return found == hosts_.end() ? nullptr : &found->second;
}

// Does so where the parts are whole vectors of a row, and all but one come from an anchor anyway.
void Fusion::host_parts(Edge concat) {
  const auto can_move = [&](Edge part) {
    return !is_stored_[part->id] && !host_of(part) && stored_type(part) == stored_type(concat) &&
           shape::is_multiple(part->shape.back(), std::max<std::int64_t>(8, chunk_elements(part->type))) &&
           std::ranges::count(concat->operands, part) == 1;
  };
  if (concat->as<Concat>()->axis != concat->rank() - 1 || !std::ranges::all_of(concat->operands, can_move) ||
      std::ranges::count_if(concat->operands, std::not_fn(follows_anchor)) > 1) {
    return;
  }
  is_stored_[concat->id] = true;
  Dim first = 0;
  for (const Edge part : concat->operands) {
    is_stored_[part->id] = true;
    hosts_.emplace(part->id, Host{concat, {first, concat->shape.back()}});
    first = first + part->shape.back();
  }
}

// Stores the earliest value that the operand is a view of, with dense and aligned chunks.
void Fusion::store_copied_operand(Edge anchor, int operand) {
  const Edge x = anchor->operands[operand];
  const auto is_aligned = [&](const Dim& elements) {
    return shape::is_multiple(elements, chunk_elements(x->type)) && elements.hint() >= 0;
  };
  std::vector<Strided> views = views_of(
      x, [&](Edge node) { return host_of(node) ? std::optional(host_of(node)->columns) : std::nullopt; });
  const auto fits = [&](const Strided& view) {
    return stored_type(view.base) == x->type && view.strides.back() == 1 && is_aligned(view.offset) &&
           std::all_of(view.strides.begin(), view.strides.end() - 1, is_aligned);
  };
  while (views.size() > 1 && !fits(views.back())) views.pop_back();
  is_stored_[views.back().base->id] = true;
  views_.emplace(std::pair(anchor->id, operand), views.back());
}

void Fusion::store_copied_operands(Edge anchor) {
  const int count = anchor->is<Attention>()                                ? 3
                    : anchor->is<MatMul, Conv>() && !is_depthwise(*anchor) ? 2
                                                                           : 0;
  for (int operand = 0; operand < count; ++operand) store_copied_operand(anchor, operand);
}

// Stores values whose expressions would otherwise grow without bound, and gives the size of each
// expression.
std::vector<int> Fusion::store_costly_values(const Graph& graph) {
  std::vector<int> costs(graph.nodes().size(), 1);
  std::vector<int> reshapes(graph.nodes().size());
  for (const Node& node : graph.nodes()) {
    if (!uses_.is_live(&node) || is_anchor(node) || is_stored_[node.id]) continue;
    for (const Edge operand : node.operands) {
      costs[node.id] += costs[operand->id];
      reshapes[node.id] = std::max(reshapes[node.id], reshapes[operand->id] + node.is<Reshape>());
    }
    if (costs[node.id] <= max_inlined_cost && reshapes[node.id] <= max_nested_reshapes) continue;
    is_stored_[node.id] = true;
    costs[node.id] = 1;
    reshapes[node.id] = 0;
  }
  return costs;
}

// Stores arithmetic that several kernels need, or that one would do many times over.
void Fusion::store_shared_values(const Graph& graph, const std::vector<int>& costs) {
  constexpr int none = -1;
  constexpr int many = -2;
  // The node whose kernel evaluates each node.
  std::vector<int> owners(graph.nodes().size(), none);
  std::vector<bool> is_reread(graph.nodes().size());
  for (const Node& node : std::views::reverse(graph.nodes())) {
    const bool is_evaluated = owners[node.id] != none || is_stored_[node.id] || is_anchor(node);
    if (!uses_.is_live(&node) || is_source(node) || !is_evaluated) continue;
    const bool is_repeated = owners[node.id] == many ||
                             (is_reread[node.id] && node.is<Map>() && costs[node.id] > max_repeated_cost);
    if (is_repeated && !is_view(node) && !is_anchor(node) && node.elements() != 1) is_stored_[node.id] = true;

    const bool is_root = is_stored_[node.id] || is_anchor(node);
    const int owner = is_root ? node.id : owners[node.id];
    for (int i = 0; i < std::ssize(node.operands); ++i) {
      if (views_.contains({node.id, i})) continue;
      const Edge operand = node.operands[i];
      int& theirs = owners[operand->id];
      theirs = theirs == none || theirs == owner ? owner : many;
      if (rereads(node, operand) || (!is_root && is_reread[node.id])) is_reread[operand->id] = true;
    }
  }
}

// Takes in users for as long as each depends on one element of the anchor. The result is the last of them
// through which all the others' values pass.
Group Fusion::grow_epilogue(Edge anchor) {
  Group group{anchor, {}, anchor};
  // Nodes that have the same arrangement of the anchor's elements have the same number here.
  std::unordered_map<int, int> arrangements{{anchor->id, anchor->id}};
  std::map<int, Edge> waiting;
  Edges taken;
  for (Edge node = anchor; !is_stored_[node->id] && taken.size() < max_epilogue_nodes;) {
    for (const Edge user : uses_.users(node)) waiting.emplace(user->id, user);
    if (waiting.empty()) break;
    node = waiting.extract(waiting.begin()).mapped();
    if (is_claimed_[node->id]) break;
    if (!node->is<Map, Reshape, Transpose>() &&
        !(is_stored_[node->id] && fills_last_vector(*node, *anchor, taken)))
      break;

    std::optional<int> arrangement;
    const bool is_aligned = std::ranges::all_of(node->operands, [&](Edge operand) {
      const auto found = arrangements.find(operand->id);
      if (found == arrangements.end()) return true;
      return operand->shape == node->shape &&
             std::exchange(arrangement, found->second).value_or(found->second) == found->second;
    });
    if (node->is<Map>() && !is_aligned) break;
    arrangements[node->id] = node->is<Map>() ? *arrangement : node->id;
    taken.push_back(node);
    // Views at the end are left to the kernels that read them.
    if (waiting.empty() && (is_stored_[node->id] || !is_view(*node))) group = {anchor, taken, node};
  }
  for (const Edge node : group.epilogue) is_claimed_[node->id] = true;
  return group;
}

}  // namespace stoker::codegen::cuda
