#pragma once

#include <cstddef>
#include <cstdint>

namespace stoker::gpu {

struct PointerInfo {
  enum class Kind : std::uint8_t { pageable, pinned, managed, device };

  Kind kind = Kind::pageable;
  /// The GPU that holds `device` memory.
  int device = 0;
  /// What kernels of the current context call it, or null where they cannot reach it.
  std::byte* device_address = nullptr;
};

/// One call to the driver, which is allowed while a stream is being captured. `device_address` is found only
/// on request, since that alone needs a current context.
PointerInfo inspect_pointer(const void* pointer, bool wants_address = false);

}  // namespace stoker::gpu
