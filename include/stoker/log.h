#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include <stoker/export.h>

namespace stoker {

enum class LogLevel : std::uint8_t {
  debug,
  progress,  ///< What a build is doing now. Each such message replaces the last.
  info,
  warning,
};

using LogCallback = std::function<void(LogLevel level, std::string_view message)>;

/// Sends messages of `least` and above to `callback`, which any thread may call. Stoker itself prints
/// nothing. An empty callback ends the logging.
STOKER_API void set_log_callback(LogCallback callback, LogLevel least = LogLevel::info);

}  // namespace stoker
