#pragma once

// Plans that are written by hand, to hold what the compiler never makes.

#include <stoker/engine.h>

#include <cstdint>
#include <vector>

#include "plan/image.h"
#include "plan/plan_generated.h"

namespace stoker::test {

/// A plan with no steps and no inputs, whose output "y" is a copy of its weights, which are `bytes` long.
plan::PlanT copying_plan(Device device, std::int64_t bytes);
plan::Image image_of(const plan::PlanT& description, std::vector<plan::Image::Weight> weights = {},
                     Bytes code = {});

/// An engine of a copying plan for these host bytes.
Engine copying_engine(Device device, std::span<const std::byte> weights);
/// Runs such an engine.
std::vector<std::byte> copied_weights(const Engine& engine);

std::vector<std::byte> random_bytes(std::size_t count, std::uint32_t seed);

}  // namespace stoker::test
