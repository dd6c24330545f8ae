#pragma once

#include <optional>

#include "ops/common.h"

namespace stoker::ops {

/// What is made of the losses of all the samples. These are PyTorch's numbers.
enum class Total : std::uint8_t { none, mean, sum };

/// `weight` is null, or what each loss counts for in a mean.
Edge total_loss(Edge losses, Total total, Edge weight = {});

/// The classes lie along axis 1. `class_weights` may be null.
Edge likelihood_loss(Edge log_probabilities, Edge target, Edge class_weights,
                     std::optional<std::int64_t> ignored, Total total);

}  // namespace stoker::ops
