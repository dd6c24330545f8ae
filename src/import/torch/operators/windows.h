#pragma once

#include "import/torch/call.h"
#include "ops/sweep.h"

namespace stoker::torch {

/// A convolution's "weight", with spatial sizes that are known, and channels too if it has groups.
Edge weights_of(Call& in);
/// How windows of these sizes slide, from the arguments "stride", "padding" and "dilation".
ops::Sweeps sweeps_of(Call& in, const Integers& kernel);

}  // namespace stoker::torch
