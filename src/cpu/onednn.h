#pragma once

#include <optional>
#include <vector>

#include "cpu/kernels.h"

namespace stoker::kernels {

// oneDNN's kernels round both operands to bf16, and beat ours on a matrix unit. These give nothing unless the
// contraction allows that, its weights are constant, the processor has the instructions, time would be saved,
// and the build has oneDNN.

std::optional<Kernel> make_bf16_matmul(const Contraction& contraction);
std::optional<Kernel> make_bf16_conv(const Contraction& contraction, const std::vector<Sliding>& sliding,
                                     Index groups);

/// Whether bf16 runs on a matrix unit, and so beats any method in fp32.
bool has_bf16_matrix_unit();

}  // namespace stoker::kernels
