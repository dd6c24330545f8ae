#pragma once

#include "plan/plan_generated.h"

namespace stoker::runtime {

/// Marks its scope in NVTX's domain "Stoker", for tools such as Nsight Systems. With no tool it does nothing.
class NvtxRange {
 public:
  explicit NvtxRange(const char* name);
  /// Named by the step's kind and nodes.
  explicit NvtxRange(const plan::Step& step);
  ~NvtxRange();
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;
};

}  // namespace stoker::runtime
