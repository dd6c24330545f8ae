#pragma once

#include "import/torch/call.h"
#include "ops/sweep.h"

namespace stoker::torch {

/// The spatial sizes of a convolution's weights.
Integers kernel_of(Call& in, Edge weights);
/// How windows of these sizes slide, from the arguments "stride", "padding" and "dilation".
ops::Sweeps sweeps_of(Call& in, const Integers& kernel);

}  // namespace stoker::torch
