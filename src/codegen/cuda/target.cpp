#include "codegen/cuda/target.h"

#include "base/error.h"

namespace stoker::codegen {

std::unique_ptr<Target> make_cuda_target(const BuildOptions& /*options*/, PlanBuilder& /*plan*/) {
  fail(ErrorCode::unsupported, "the CUDA target is not written yet");
}

}  // namespace stoker::codegen
