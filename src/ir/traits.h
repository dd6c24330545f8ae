#pragma once

// What both a pass and a target ask of a node.

#include "ir/graph.h"

namespace stoker::ir {

/// Whether it gathers so many long rows of a matrix that they are worth packing first.
inline bool picks_many_rows(const Node& node) {
  constexpr std::int64_t least_row = 8;
  const auto* gather = node.as<Gather>();
  return gather != nullptr && node.rank() == 2 && gather->axis == 0 && node.operands[1]->shape[1] == 1 &&
         node.shape[1].hint() >= least_row && 2 * node.shape[0].hint() >= node.operands[0]->shape[0].hint();
}

/// Whether it gathers far more elements than it has to pick from, as a resize may.
inline bool enlarges(const Node& node) {
  return node.is<Gather>() && node.elements().hint() >= 2 * node.operands[0]->elements().hint();
}

/// Whether a slice takes only the first positions of a sort, as for the top k.
inline bool takes_top(const Node& node) {
  const auto* slice = node.as<Slice>();
  const auto* sort = slice != nullptr ? node.operands[0]->as<Sort>() : nullptr;
  return sort != nullptr && slice->starts[sort->axis] == 0 && slice->steps[sort->axis] == 1;
}

}  // namespace stoker::ir
