#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace stoker {

/// The shortest text that reads back as this number, and not as an integer.
inline std::string python_text(double number) {
  const std::string text = fmt::format("{}", number);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

/// In single quotes, with escapes.
inline std::string python_text(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) {
    if (c == '\'' || c == '\\') quoted += '\\';
    const auto code = static_cast<unsigned char>(c);
    quoted += c == '\n' ? "\\n" : code < ' ' ? fmt::format("\\x{:02x}", code) : std::string(1, c);
  }
  return quoted + "'";
}

}  // namespace stoker
