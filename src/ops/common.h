#pragma once

// What every decomposition uses. The IR's own functions are found through their `Edge` arguments.

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/data_type.h"
#include "base/error.h"
#include "ir/builder.h"

namespace stoker::ops {

using ir::Axes;
using ir::Edge;
using ir::Edges;
using ir::Graph;
using ir::Opcode;
using ir::Reduction;
using Integers = std::vector<std::int64_t>;

/// Fails as an invalid model unless `condition` holds.
template <class... Args>
void expect(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::invalid_model, format, std::forward<Args>(args)...);
}

inline void expect_rank(Edge x, int rank, std::string_view what) {
  expect(x->rank() == rank, "{} has shape {}, but must have rank {}", what, to_string(x->shape), rank);
}

/// A possibly negative axis of `x`, counted from the start.
inline int axis_of(Edge x, std::int64_t axis) { return ir::normalize_axis(axis, x->rank()); }

inline const Dim& size(Edge x, std::int64_t axis) { return x->shape[axis_of(x, axis)]; }

}  // namespace stoker::ops
