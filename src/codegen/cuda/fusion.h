#pragma once

#include <map>
#include <vector>

#include "codegen/cuda/arithmetic.h"
#include "codegen/cuda/indexing.h"
#include "ir/graph.h"
#include "ir/rewrite.h"

namespace stoker::codegen::cuda {

/// The nodes of one kernel. Whatever they need that is not stored, the kernel works out as it loads.
struct Group {
  /// The node that needs a kernel of its own kind. Null for elementwise work.
  ir::Edge anchor;
  /// The nodes between the anchor and memory, in order. They are elementwise, reshapes or transposes, and
  /// the last may pad a contraction's rows to whole vectors.
  ir::Edges epilogue;
  /// What the kernel stores.
  ir::Edge result;
};

/// Decides which values of a legal graph go through memory, and in what type.
class Fusion {
 public:
  Fusion(const ir::Graph& graph, const Arithmetic& arithmetic);

  /// In an order in which they can run.
  const std::vector<Group>& groups() const { return groups_; }
  bool is_stored(ir::Edge node) const { return is_stored_[node->id]; }
  DataType stored_type(ir::Edge node) const;
  /// Whether the value is as good as a half's precision makes it.
  bool is_approximate(ir::Edge node) const;

  /// A Concat whose parts are each written straight into it, so that it needs no kernel.
  struct Host {
    ir::Edge concat;
    Columns columns;
  };
  const Host* host_of(ir::Edge part) const;

  /// Where an operand that the anchor copies in chunks is.
  const Strided& view(ir::Edge anchor, int operand) const { return views_.at({anchor->id, operand}); }

 private:
  void host_parts(ir::Edge concat);
  void store_copied_operand(ir::Edge anchor, int operand);
  void store_copied_operands(ir::Edge anchor);
  std::vector<int> store_costly_values(const ir::Graph& graph);
  void store_shared_values(const ir::Graph& graph, const std::vector<int>& costs);
  Group grow_epilogue(ir::Edge anchor);

  ir::Uses uses_;
  std::optional<DataType> half_type_;
  std::vector<bool> is_halved_, is_stored_, is_claimed_;
  std::map<std::pair<int, int>, Strided> views_;
  std::map<int, Host> hosts_;
  std::vector<Group> groups_;
};

}  // namespace stoker::codegen::cuda
