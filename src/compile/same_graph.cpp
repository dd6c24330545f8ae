#include "compile/same_graph.h"

#include <algorithm>

namespace stoker::compile {
namespace {

bool have_same_op(const ir::Node& a, const ir::Node& b) {
  if (a.op.index() != b.op.index()) return false;
  if (const auto* choice = a.as<ir::If>()) {
    return are_same(*choice->then_branch, *b.as<ir::If>()->then_branch) &&
           are_same(*choice->else_branch, *b.as<ir::If>()->else_branch);
  }
  if (const auto* loop = a.as<ir::Loop>()) return are_same(*loop->body, *b.as<ir::Loop>()->body);
  // A message may have a symbol's name, which counts the dead nodes too.
  return a.is<ir::Assert>() || a.op == b.op;
}

/// Pairs the nodes of two graphs, from what they must compute back to their sources.
class Matcher {
 public:
  explicit Matcher(const ir::Graph& first) : partners_(first.nodes().size()) {}

  bool match(const ir::Edges& a, const ir::Edges& b) {
    if (!pair(a, b)) return false;
    while (!pending_.empty()) {
      const ir::Node& node = *pending_.back();
      const ir::Node& partner = *partners_[node.id];
      pending_.pop_back();
      if (node.type != partner.type || node.shape != partner.shape || !have_same_op(node, partner) ||
          !pair(node.operands, partner.operands))
        return false;
    }
    return true;
  }

 private:
  bool pair(const ir::Edges& a, const ir::Edges& b) {
    return std::ranges::equal(a, b, [&](ir::Edge node, ir::Edge partner) {
      if (!partners_[node->id]) partners_[pending_.emplace_back(node)->id] = partner;
      return partners_[node->id] == partner;
    });
  }

  ir::Edges partners_, pending_;
};

ir::Edges ends_of(const ir::Graph& graph) {
  ir::Edges ends;
  for (const ir::Port& output : graph.outputs()) ends.push_back(output.edge);
  for (const ir::Node& node : graph.nodes()) {
    if (node.is_for_host()) ends.emplace_back(&node);
  }
  return ends;
}

}  // namespace

bool are_same(const ir::Graph& a, const ir::Graph& b) { return Matcher(a).match(ends_of(a), ends_of(b)); }

}  // namespace stoker::compile
