#pragma once

// The kernels that can do each kind of work. Each function's template has the same name in kernels/.

#include <functional>
#include <string>
#include <vector>

#include "codegen/cuda/kernel_source.h"
#include "codegen/cuda/site.h"

namespace stoker::codegen::cuda {

struct Candidate {
  /// Tells it from the task's other candidates.
  std::string label;
  /// A rough guess at its nanoseconds. Without tuning, the least wins.
  double estimate;
  std::function<Kernel()> write;
  /// Such a one is only ever chosen by measurement.
  bool uses_library = false;
};

/// The work of one step.
struct Task {
  std::string kind;
  std::vector<Candidate> candidates;
  /// Arithmetic operations at the optimum shapes.
  std::int64_t operations = 0;
};

/// Works out the group's result element by element.
Task map_task(const Site& site);
/// Writes `value` to `place`, for a value that is wanted in a second buffer.
Task copy_task(const Site& site, ir::Edge value, Place place);
Task assert_task(const Site& site);
/// For Reduce and Window.
Task reduce_task(const Site& site);
/// For Softmax and Normalize.
Task rows_task(const Site& site);
Task cumulate_task(const Site& site);
Task sort_task(const Site& site);
Task nms_task(const Site& site);
/// Updates the result in place, after a copy of the operand.
Task scatter_task(const Site& site);
Task depthwise_task(const Site& site);
/// For MatMul and other Convs.
Task gemm_task(const Site& site);
Task attention_task(const Site& site);

/// The most lanes, up to a chunk of `type`, that provably divide `size`.
int widest_vector(const Dim& size, DataType type);

}  // namespace stoker::codegen::cuda
