#pragma once

#include <algorithm>
#include <string>
#include <unordered_map>
#include <vector>

#include "codegen/cpu/byte_factors.h"
#include "codegen/cpu/fusion.h"
#include "codegen/cpu/placement.h"
#include "codegen/cpu/step_writer.h"
#include "codegen/target.h"

namespace stoker::codegen::cpu {

struct Rounding {
  Precision precision;
  /// The origins of nodes that stay in fp32.
  std::vector<std::string> kept;

  bool allows_bf16(ir::Edge node) const {
    return precision == Precision::bf16 && !std::ranges::contains(kept, node->origin);
  }
};

/// Turns one stretch into steps. Each `lower` gives the view of its node's result.
class Lowering {
 public:
  Lowering(const Stretch& stretch, PlanBuilder& plan, const Rounding& rounding);

  std::vector<Step> run() &&;

 private:
  using Edge = ir::Edge;

  /// The gathers that a group's step does itself.
  struct Gathers {
    std::string origin;
    std::size_t count = 0;
  };

  void lower_node(Edge node);
  std::uint32_t index_message(const std::string& origin);
  const View& operand(Edge node, int index) { return placement_.view(node->operands[index]); }

  // ---- lower_movement.cpp
  View lower(Edge node, const ir::Iota& op);
  View lower(Edge node, const ir::DimValue& op);
  View lower(Edge node, const ir::Reshape& op);
  View lower(Edge node, const ir::Transpose& op);
  View lower(Edge node, const ir::Broadcast& op);
  View lower(Edge node, const ir::Slice& op);
  View lower(Edge node, const ir::Pad& op);
  View lower(Edge node, const ir::Concat& op);
  View lower(Edge node, const ir::Scatter& op);

  // ---- lower_gathers.cpp
  View lower(Edge node, const ir::Gather& op);
  bool leave_to_map(Edge gather, std::optional<View> first_entries, Lookup lookup);

  // ---- lower_reductions.cpp
  View lower(Edge node, const ir::Reduce& op);
  View lower(Edge node, const ir::ArgReduce& op);
  View lower(Edge node, const ir::Cumulate& op);
  View lower(Edge node, const ir::Window& op);
  View lower(Edge node, const ir::Sort& op);
  View lower(Edge node, const ir::Nms& op);
  View lower(Edge node, const ir::Softmax& op);
  View lower(Edge node, const ir::Attention& op);
  View lower(Edge node, const ir::Fourier& op);
  View lower_positions(Edge node, plan::CpuOperation operation, int axis, bool descending,
                       const View& result);
  View lower_along_last_axis(Edge node, int axis);

  // ---- lower_groups.cpp
  View lower(const Group& group);
  View lower_maps(const Group& group);
  View lower_anchor(const Group& group);
  Program write_program(const Group& group, const Dims& shape, DataType type);
  void add_matmul(Edge node, const View& result, const std::optional<Program>& epilogue);
  void add_conv(Edge node, const View& result, const std::optional<Program>& epilogue);
  void add_normalize(Edge node, const View& x, const View& result, const std::optional<Program>& epilogue);
  View contraction_weights(Edge node, DataType type, const std::optional<ByteWeights>& bytes);
  void describe_factors(plan::CpuStepT& step, ir::Edge node, const std::optional<ByteWeights>& bytes);

  const Stretch& stretch_;
  PlanBuilder& plan_;
  const Rounding& rounding_;
  ir::Uses uses_;
  Fusion fusion_;
  StepWriter steps_;
  Placement placement_;
  std::unordered_map<const Group*, Gathers> gathers_;
  /// By the id of the node that a map reads, whose view is that of the first entries.
  std::unordered_map<int, Lookup> lookups_;
};

/// The opcode that joins two elements of this type, as plans store it.
std::uint8_t combining_opcode(ir::Reduction reduction, DataType type);
std::vector<plan::CpuSliding> describe(std::span<const ir::Sliding> axes);

}  // namespace stoker::codegen::cpu
