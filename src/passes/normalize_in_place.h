#pragma once

#include "ir/graph.h"

namespace stoker::passes {

/// A norm of x's rows, where x is a transpose or a reshape of one, as sums and maps that come before that
/// transpose. So group and instance norms leave the channels last. Null where that would not pay.
ir::Edge normalize_in_place(ir::Edge x, const ir::Normalize& op);

}  // namespace stoker::passes
