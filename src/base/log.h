#pragma once

#include <fmt/core.h>
#include <stoker/log.h>

#include <utility>

namespace stoker {

bool is_logged(LogLevel level);
void write_log(LogLevel level, std::string_view message);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (is_logged(level)) write_log(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace stoker
