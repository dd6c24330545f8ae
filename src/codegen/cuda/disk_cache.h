#pragma once

#include <optional>
#include <string_view>

#include "base/bytes.h"

namespace stoker::codegen::cuda {

// Results of compiling and tuning, kept between processes in $STOKER_CACHE_DIR, or else in the user's cache
// folder. An entry that is missing or damaged is a miss, and one that cannot be written is dropped.

std::optional<Bytes> read_cache(std::string_view key);
void write_cache(std::string_view key, std::span<const std::byte> value);

}  // namespace stoker::codegen::cuda
