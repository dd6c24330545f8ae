#pragma once

#include <utility>
#include <vector>

#include "cpu/layout.h"
#include "plan/plan_generated.h"
#include "runtime/backend.h"
#include "scalar/program.h"

namespace stoker::runtime::cpu {

/// A step's views: its operands, its program's arguments, and its result if it has one.
std::vector<const plan::CpuView*> views_of(const plan::CpuStep& step);

/// For a step that has a program.
scalar::Program program_of(const plan::CpuStep& step);

/// Fails with `invalid_plan` unless all the step's indices and enums are in range.
void validate(const plan::Plan& plan, const plan::CpuStep& step);

/// A view, as the sizes in some frame make it.
class SizedView {
 public:
  struct Axis {
    kernels::Index size, stride;
  };

  SizedView(const plan::Plan& plan, const plan::CpuView& view, const Frame& frame);

  const kernels::Layout& layout() const { return layout_; }
  /// The further axis of its lookup, if it has one.
  Axis entries() const { return entries_; }

  /// Whether this frame gives it the same layout, though perhaps at another offset.
  bool holds_in(const Frame& frame) const;
  /// Fails with `invalid_plan` if it reaches outside its buffer in a frame for which it holds.
  void check_bounds(const Frame& frame) const;

 private:
  Axis add_axis(std::uint32_t size, std::uint32_t stride, const Frame& frame);

  kernels::Layout layout_;
  Axis entries_{};
  plan::Address address_;
  /// The expression for the size of its buffer.
  std::uint32_t buffer_bytes_;
  /// The expressions that the layout came from, and their values.
  std::vector<std::pair<std::uint32_t, std::int64_t>> sources_;
  /// Its first and last elements in memory, in bytes from its address.
  kernels::Index lowest_ = 0, highest_ = 0;
  bool is_empty_ = false;
};

}  // namespace stoker::runtime::cpu
