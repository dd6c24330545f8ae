#pragma once

// What a program that links CUDA does around Stoker.

#include <functional>

#include "cuda/handles.h"

namespace stoker::test {

/// Makes the first GPU's context current, for the calls below.
struct CurrentGpu {
  std::shared_ptr<const gpu::Context> context = std::make_shared<gpu::Context>(0);
  gpu::ContextScope scope{*context};
};

/// Captures what `work` queues on `stream`, in the strictest mode. A call that is illegal there is an error.
gpu::UniqueGraphExec capture(CUstream stream, const std::function<void()>& work);
void launch(const gpu::UniqueGraphExec& graph, CUstream stream);

std::shared_ptr<void> allocate_managed(std::size_t bytes);
/// Holds up the work that follows on `stream` for a while.
void delay(CUstream stream);

}  // namespace stoker::test
