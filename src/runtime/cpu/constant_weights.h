#pragma once

#include <map>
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

  /// The home of the packed forms of a step's weights, or null if it has none that are constant. Steps that
  /// read the same weights in the same way have one home.
  std::shared_ptr<kernels::PackedWeights> find_store(const plan::CpuStep& step, const Weights& weights);
  /// As `cpu_weight_uses`.
  Weights::Uses uses() const;

 private:
  struct Reading {
    std::uint32_t buffer;
    std::int64_t offset;
    /// A hash of what decides the packed forms.
    std::uint64_t manner;

    auto operator<=>(const Reading&) const = default;
  };

  Reading reading_of(const plan::CpuStep& step, const plan::CpuView& view) const;
  std::shared_ptr<kernels::PackedWeights> create_store(const plan::CpuView& view,
                                                       const Weights& weights) const;
  void count_uses(const flatbuffers::Vector<flatbuffers::Offset<plan::Action>>* actions);
  bool is_constant(std::uint32_t expression) const;
  std::int64_t value(std::uint32_t expression) const;
  const plan::CpuView* constant_view(const plan::CpuStep& step) const;
  const plan::Buffer* own_buffer(const plan::CpuView& view) const;

  const plan::Plan& plan_;
  std::shared_ptr<kernels::Arena> arena_;
  /// For each buffer.
  std::vector<int> uses_;
  std::map<Reading, std::shared_ptr<kernels::PackedWeights>> stores_;
};

}  // namespace stoker::runtime::cpu
