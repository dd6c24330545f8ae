#pragma once

#include <fmt/core.h>
#include <stoker/error.h>
#include <stoker/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stoker::cli {

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(ErrorCode::invalid_argument, fmt::format(format, std::forward<Args>(args)...));
}

/// Escapes control characters, so that a name from a model cannot steer the terminal.
std::string printable(std::string_view text);
/// The same, but keeps line breaks.
std::string printable_lines(std::string_view text);

std::vector<std::string_view> split(std::string_view text, char separator);

/// Bytes from a decimal number and a unit, such as "1.5G" or "512MiB". Every unit is a power of 1024.
std::optional<std::size_t> parse_size(std::string_view text, char default_unit);

/// "1x3x224x224", with "?" for a dimension that varies or has no bound.
std::string format_shape(const Shape& shape);
std::string format_bytes(double bytes);
std::string format_microseconds(double microseconds);
/// The first few of a step's nodes.
std::string format_nodes(const std::vector<std::string>& nodes);

/// Prints aligned columns. `alignment` has a '<' or a '>' for each.
void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows);

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces);

}  // namespace stoker::cli
