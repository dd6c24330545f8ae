#pragma once

#include <stoker/engine.h>

#include <algorithm>

namespace stoker::cli {

/// A device's peaks, which bound any step's time from below.
struct Roofline {
  double operations_per_second;
  double bytes_per_second;

  double floor_microseconds(const StepInfo& step) const {
    return 1e6 * std::max(step.operations / operations_per_second, step.bytes / bytes_per_second);
  }
};

/// A GPU's peaks follow from its specification. A CPU's are measured, on a large product and a large sum.
Roofline roofline_of(const Engine& engine, int threads);

}  // namespace stoker::cli
