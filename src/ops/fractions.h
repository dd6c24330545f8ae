#pragma once

#include <optional>

#include "ops/common.h"

namespace stoker::ops {

/// The elements of a short float vector or scalar, truncated, where they follow exactly from sizes.
///
/// Exporters work out sizes such as floor(height * 0.5) in floats. Left so, each would make the run wait, and
/// hide a dimension behind a new symbol.
std::optional<Dims> truncate_exactly(Edge x);

}  // namespace stoker::ops
