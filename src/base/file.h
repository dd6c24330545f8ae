#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>

#include "base/bytes.h"

namespace stoker {

/// Maps a whole file for reading.
Bytes map_file(const std::filesystem::path& path);

/// Takes the successive pieces of a file or buffer.
using ByteSink = std::function<void(std::span<const std::byte>)>;

enum class Durability : std::uint8_t {
  /// Waits for the disk, so that a loss of power leaves the old file or the new.
  synced,
  /// For files that are checked when read, and can be made again.
  unsynced,
};

/// Replaces `path` with what `write` gives its sink. After a failure or a kill the old file is whole.
void write_file(const std::filesystem::path& path, const std::function<void(const ByteSink&)>& write,
                Durability durability = Durability::synced);

}  // namespace stoker
