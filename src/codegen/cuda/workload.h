#pragma once

#include <map>
#include <vector>

#include "shape/dim.h"

namespace stoker::codegen::cuda {

/// Values of the symbols that kernels are chosen for. A symbol that is not listed is at its optimum.
struct Workload {
  std::map<int, std::int64_t> values;

  std::int64_t operator()(const Dim& dim) const;
};

/// The optimum, and as many smaller and larger workloads as a step with this many elements calls for, from
/// the smallest to the largest. A kernel that is the best for one size is poor for thirty times that.
std::vector<Workload> spread_workloads(const Dim& size);

}  // namespace stoker::codegen::cuda
