#pragma once

#include <stoker/engine.h>

#include <optional>

#include "plan/image.h"

namespace stoker::runtime {

class WeightStore;

/// Validates a freshly compiled plan and loads it. Without a device, the engine can only be inspected and
/// saved. With a store, it shares weights with the store's other engines, and must not be saved.
Engine engine_from_image(plan::Image image, std::optional<Device> device, WeightStore* store = nullptr);

}  // namespace stoker::runtime
