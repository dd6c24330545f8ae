#pragma once

#include "import/onnx/call.h"
#include "ops/sweep.h"

namespace stoker::onnx {

/// Windows of these sizes, with the node's strides, dilations and pads.
ops::Sweeps stated_sweeps(const Call& in, const Integers& kernel);
/// The same over the spatial axes of `x`, heeding auto_pad.
ops::Sweeps sweeps_over(const Call& in, Edge x, const Integers& kernel);
/// Whether auto_pad asks for the size to be kept, apart from the stride.
bool pads_to_same(const Call& in);
/// Shares an amount of padding between the ends, the odd one as auto_pad says.
void share_padding(const Call& in, const Dim& total, ops::Sweep& sweep);

}  // namespace stoker::onnx
