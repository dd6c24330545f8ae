#pragma once

#include <stoker/engine.h>

#include <optional>

#include "plan/image.h"

namespace stoker::runtime {

/// Validates a freshly compiled plan and loads it. Without a device, the engine can only be inspected and
/// saved.
Engine engine_from_image(plan::Image image, std::optional<Device> device);

}  // namespace stoker::runtime
