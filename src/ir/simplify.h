#pragma once

#include "ir/graph.h"

namespace stoker::ir {

/// The most elements that a tensor may have for its arithmetic to be done on dimensions.
inline constexpr std::int64_t max_dim_elements = 64;

/// Something simpler that has exactly the values of a node about to be added, or null.
Edge simplify(const Node& node);

/// The node's value as a constant or a DimValue, where its operands are small and known. Otherwise null.
Edge fold_dims(const Node& node);

}  // namespace stoker::ir
