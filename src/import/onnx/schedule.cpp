#include "import/onnx/schedule.h"

#include <algorithm>
#include <unordered_map>

#include "base/error.h"

namespace stoker::onnx {
namespace {

using proto::Node;
using Producers = std::unordered_map<std::string_view, const Node*>;

// Depth first from each root, without recursion: a chain may be any length.
std::vector<const Node*> dependencies_first(const std::vector<const Node*>& roots,
                                            const Producers& producers) {
  std::vector<const Node*> order;
  std::unordered_map<const Node*, bool> is_done;
  std::vector<std::pair<const Node*, std::size_t>> path;
  const auto enter = [&](const Node* node) {
    const auto [state, is_new] = is_done.emplace(node, false);
    if (is_new) return path.push_back({node, 0});
    if (!state->second)
      fail(ErrorCode::invalid_model, "node \"{}\" depends on its own result", node->label());
  };
  for (const Node* root : roots) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next == node->uses.size()) {
        is_done[node] = true;
        order.push_back(node);
        path.pop_back();
      } else if (const auto producer = producers.find(node->uses[next++]); producer != producers.end()) {
        enter(producer->second);
      }
    }
  }
  return order;
}

}  // namespace

std::vector<const Node*> schedule(const proto::Graph& graph, const proto::Names& given,
                                  const proto::Names& wanted) {
  Producers producers;
  for (const Node& node : graph.nodes) {
    for (const std::string_view output : node.outputs) {
      if (output.empty() || producers.emplace(output, &node).second) continue;
      fail(ErrorCode::invalid_model, "two nodes produce \"{}\"", output);
    }
  }
  for (const std::string_view name : given) producers.erase(name);

  std::vector<const Node*> roots;
  for (const std::string_view name : wanted) {
    if (producers.contains(name)) roots.push_back(producers[name]);
  }
  std::vector<const Node*> needed = dependencies_first(roots, producers);
  std::ranges::sort(needed);
  return dependencies_first(needed, producers);
}

}  // namespace stoker::onnx
