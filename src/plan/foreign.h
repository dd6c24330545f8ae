#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace stoker::plan {

/// For a file of another engine, which Stoker cannot read: what it is and what to do, to follow a message.
std::optional<std::string_view> foreign_advice(std::span<const std::byte> start);

}  // namespace stoker::plan
