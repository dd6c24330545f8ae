#pragma once

#include <filesystem>
#include <functional>
#include <span>

#include "base/bytes.h"

namespace stoker {

/// Maps a whole file for reading.
Bytes map_file(const std::filesystem::path& path);

/// Takes the successive pieces of a file or buffer.
using ByteSink = std::function<void(std::span<const std::byte>)>;

/// Replaces `path` with what `write` gives its sink. After a failure or a kill the old file is whole.
void write_file(const std::filesystem::path& path, const std::function<void(const ByteSink&)>& write);

}  // namespace stoker
