#pragma once

#include <memory>
#include <vector>

#include "codegen/plan_builder.h"

namespace stoker::codegen {

/// A list of the host's actions under construction. plan.fbs says what each does.
class Actions {
 public:
  explicit Actions(PlanBuilder& plan) : plan_(plan) {}

  void run(std::vector<Step> steps);
  void check(const Dim& condition, const std::string& message);
  void read_symbols(const Dims& symbols, BufferId buffer);
  void set_symbols(const Dims& symbols, const Dims& values);
  /// Allocates those of the buffers that are pooled.
  void allocate(std::vector<BufferId> buffers);
  void copy(BufferId source, BufferId target);
  void append(BufferId source, BufferId target, const Dim& offset);
  void choose(const Dim& condition, Actions then_actions, Actions else_actions);
  void repeat(const Dim& condition, Actions body);

  std::vector<std::unique_ptr<plan::ActionT>> take() { return std::move(list_); }

 private:
  template <class Command>
  Command& add();
  std::vector<std::uint32_t> symbol_indices(const Dims& symbols);

  PlanBuilder& plan_;
  std::vector<std::unique_ptr<plan::ActionT>> list_;
};

}  // namespace stoker::codegen
