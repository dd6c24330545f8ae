#pragma once

#include <stoker/types.h>

#include <optional>
#include <string>
#include <unordered_set>

#include "ir/graph.h"

namespace stoker::codegen::cuda {

/// What a build's precision means for the model's fp32 nodes.
struct Arithmetic {
  Precision precision;
  /// The origins of nodes that are exempt.
  std::unordered_set<std::string> kept;

  bool is_lowered(const ir::Node& node) const {
    return precision != Precision::fp32 && !kept.contains(node.origin);
  }

  std::optional<DataType> half_type() const {
    if (precision == Precision::fp16) return DataType::fp16;
    return precision == Precision::bf16 ? std::optional(DataType::bf16) : std::nullopt;
  }

  /// The type that a contraction or attention takes its operands in.
  DataType operand_type(const ir::Node& node) const {
    return node.type == DataType::fp32 && is_lowered(node) ? half_type().value_or(node.type) : node.type;
  }
};

}  // namespace stoker::codegen::cuda
