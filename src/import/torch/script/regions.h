#pragma once

// Control flow that only the run can decide, as the IR's If and Loop. Where one cannot be made, these fail
// and leave every value as it was.

#include <functional>

#include "import/torch/script/machine.h"

namespace stoker::torch::script {

struct Site {
  const Statement* statement;
  /// All that it can change is reached from these.
  Values roots;
};

using Action = std::function<void()>;

/// Where one branch always fails, this adds a check in place of an If, and gives the branch to go on with.
std::optional<bool> emit_branch(Machine& machine, const Site& site, const Value& condition,
                                const Action& if_true, const Action& if_false);

/// Runs `body` while `condition` gives true, up to `limit` times.
void emit_loop(Machine& machine, const Site& site, const Dim& limit, const std::function<Value()>& condition,
               const std::function<void(const Dim& index)>& body);

}  // namespace stoker::torch::script
