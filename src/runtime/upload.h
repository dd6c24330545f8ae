#pragma once

#include <stoker/reader.h>

#include <cstddef>
#include <cstdint>
#include <span>

#include "plan/file.h"
#include "runtime/device_handle.h"

namespace stoker::runtime {

/// Calls `read_at` until `to` is full or the source ends, and gives the count.
std::size_t read_fully(Reader& reader, std::uint64_t offset, std::span<std::byte> to);

/// Fills the device's memory chunk by chunk, and waits. A GPU's chunks pass through a small ring of pinned
/// memory. A concurrent source is called from several threads; another from this one, in order.
void upload(const DeviceHandle& device, std::span<std::byte> target, bool is_concurrent,
            const plan::WeightSource& source);

}  // namespace stoker::runtime
