#pragma once

#include <cstdint>

#include "ir/graph.h"

namespace stoker::eval {

/// What a build may spend on working out constants. A few bytes of a model can ask for any amount, so this is
/// a fixed allowance and a multiple of the constants that the model really holds.
class Budget {
 public:
  explicit Budget(const ir::Edges& nodes);

  /// Each takes what a computable node needs, or nothing if too little is left.
  bool try_compute(const ir::Node& node);
  bool try_keep(const ir::Node& node);

 private:
  double operations_, elements_;
};

}  // namespace stoker::eval
