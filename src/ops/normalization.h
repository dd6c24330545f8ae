#pragma once

#include "ops/common.h"

namespace stoker::ops {

/// x * scale + bias, in the type of `scale`. Either may be null.
Edge affine(Edge x, Edge scale, Edge bias);

/// Normalises over the axes from `first` on. Without `center` it is the RMS norm.
Edge layer_norm(Edge x, int first, double epsilon, bool center = true);

// These take [N, C, ...], and vectors with an element for each channel.

Edge batch_norm(Edge x, Edge scale, Edge bias, Edge mean, Edge variance, double epsilon);
Edge group_norm(Edge x, const Dim& groups, Edge scale, Edge bias, double epsilon);
Edge local_response_norm(Edge x, std::int64_t channels, double alpha, double beta, double bias);

}  // namespace stoker::ops
