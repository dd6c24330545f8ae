#pragma once

#include <memory>
#include <span>
#include <vector>

#include "cpu/packed_weights.h"
#include "plan/plan_generated.h"

namespace stoker::runtime::cpu {

/// Finds the contractions whose weights are the same in every run.
class ConstantWeights {
 public:
  /// The plan's steps have been validated.
  ConstantWeights(const plan::Plan& plan, std::span<std::byte> weights);

  /// A home for the packed forms of a step's weights, or null if it has none that are constant.
  std::unique_ptr<kernels::PackedWeights> create_store(const plan::CpuStep& step) const;

 private:
  void count_uses(const flatbuffers::Vector<flatbuffers::Offset<plan::Action>>* actions);
  bool is_constant(std::uint32_t expression) const;
  std::span<std::byte> own_source(const plan::CpuView& view) const;

  const plan::Plan& plan_;
  std::span<std::byte> weights_;
  /// For each buffer.
  std::vector<int> uses_;
};

}  // namespace stoker::runtime::cpu
