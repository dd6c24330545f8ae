#pragma once

#include <optional>
#include <string>
#include <vector>

#include "codegen/cpu/chains.h"
#include "codegen/cpu/program_writer.h"
#include "codegen/cpu/view.h"
#include "codegen/plan_builder.h"

namespace stoker::codegen::cpu {

/// Writes steps on views, and the copies that give a view the form that a step asks for.
class StepWriter {
 public:
  explicit StepWriter(PlanBuilder& plan) : plan_(plan) {}

  /// The model's nodes that the next steps compute.
  std::vector<std::string> origins;

  /// Adds a step, and gives it for its other fields to be set. `cost` is the arithmetic for each element.
  plan::CpuStepT& add(plan::CpuOperation operation, const std::optional<View>& result,
                      const std::vector<View>& operands, const std::optional<Program>& program = {},
                      const Dim& cost = 1);

  View temporary(DataType type, const Dims& shape);
  View weight(DataType type, const Dims& shape, const Bytes& bytes);
  /// Casts if the types differ, and does nothing if the views are the same.
  void copy(const View& from, const View& to);

  // Each gives `x` itself if it suits, and otherwise a dense copy.
  View as_type(const View& x, DataType type);
  View conform(const View& x, DataType type, bool (View::*suits)() const);
  View reshape(const View& x, const Dims& shape);

  std::vector<Step> finish() &&;

 private:
  View dense_copy(const View& x, DataType type);
  std::unique_ptr<plan::CpuViewT> describe(const View& view, std::vector<BufferId>& touched,
                                           plan::StepT& step);

  PlanBuilder& plan_;
  std::vector<Step> steps_;
  OwnBuffers buffers_;
};

}  // namespace stoker::codegen::cpu
