#pragma once

#include <memory>

#include <vector>

#include "cpu/packed_weights.h"
#include "plan/plan_generated.h"
#include "runtime/weights.h"

namespace stoker::runtime::cpu {

/// Finds the contractions whose weights are the same in every run.
class ConstantWeights {
 public:
  /// The plan's steps have been validated.
  explicit ConstantWeights(const plan::Plan& plan);

  /// A home for the packed forms of a step's weights, or null if it has none that are constant.
  std::shared_ptr<kernels::PackedWeights> create_store(const plan::CpuStep& step,
                                                       const Weights& weights) const;
  /// As `cpu_weight_uses`.
  Weights::Uses uses() const;

 private:
  void count_uses(const flatbuffers::Vector<flatbuffers::Offset<plan::Action>>* actions);
  bool is_constant(std::uint32_t expression) const;
  std::int64_t value(std::uint32_t expression) const;
  const plan::CpuView* constant_view(const plan::CpuStep& step) const;
  const plan::Buffer* own_buffer(const plan::CpuView& view) const;

  const plan::Plan& plan_;
  std::shared_ptr<kernels::Arena> arena_;
  /// For each buffer.
  std::vector<int> uses_;
};

}  // namespace stoker::runtime::cpu
