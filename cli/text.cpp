#include "text.h"

#include <fmt/format.h>
#include <stoker/plan_info.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <fstream>
#include <span>

namespace stoker::cli {

std::string printable(std::string_view text) {
  std::string result;
  for (const unsigned char c : text)
    result += std::iscntrl(c) ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  return result;
}

std::string printable_lines(std::string_view text) {
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) lines.push_back(printable(line));
  return fmt::to_string(fmt::join(lines, "\n"));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = 0; (end = text.find(separator)) != text.npos; text.remove_prefix(end + 1)) {
    parts.push_back(text.substr(0, end));
  }
  parts.push_back(text);
  return parts;
}

std::optional<std::size_t> parse_size(std::string_view text, char default_unit) {
  double count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  std::string unit;
  for (const unsigned char c : std::string_view(end, text.end())) {
    if (c != ' ') unit += static_cast<char>(std::toupper(c));
  }
  if (unit.empty()) unit = default_unit;
  const std::size_t power = std::string_view("BKMGT").find(unit[0]);
  const bool is_unit = power != std::string_view::npos &&
                       (unit.size() == 1 || unit.substr(1) == "B" || unit.substr(1) == "IB");
  if (error != std::errc() || !(count >= 0) || !is_unit) return std::nullopt;
  return static_cast<std::size_t>(std::min(count * std::pow(1024.0, power), 0x1p62));
}

std::string format_shape(const Shape& shape) {
  if (shape.empty()) return "scalar";
  std::vector<std::string> dims;
  for (const std::int64_t dim : shape)
    dims.push_back(dim == dynamic || dim == unbounded ? "?" : std::to_string(dim));
  return fmt::to_string(fmt::join(dims, "x"));
}

std::string format_bytes(double bytes) {
  if (bytes < 1e3) return fmt::format("{:.0f} B", bytes);
  if (bytes < 1e6) return fmt::format("{:.1f} kB", bytes / 1e3);
  if (bytes < 1e9) return fmt::format("{:.1f} MB", bytes / 1e6);
  return fmt::format("{:.2f} GB", bytes / 1e9);
}

std::string format_microseconds(double microseconds) {
  if (microseconds < 1e4) return fmt::format("{:.1f} us", microseconds);
  return fmt::format("{:.2f} ms", microseconds / 1e3);
}

std::string format_nodes(const std::vector<std::string>& nodes) {
  const std::size_t shown = std::min<std::size_t>(nodes.size(), 2);
  const std::string names = fmt::to_string(fmt::join(std::span(nodes).first(shown), ", "));
  return shown == nodes.size() ? names : fmt::format("{} and {} more", names, nodes.size() - shown);
}

void print_table(std::string_view alignment, std::vector<std::vector<std::string>> rows) {
  std::vector<std::size_t> widths(alignment.size());
  for (auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      line += (alignment[i] == '<' ? row[i] + padding : padding + row[i]) + "  ";
    }
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void write_file(const std::filesystem::path& path, std::initializer_list<std::string_view> pieces) {
  std::ofstream file(path, std::ios::binary);
  for (const std::string_view piece : pieces) file << piece;
  file.close();
  if (!file)
    throw Error(ErrorCode::io, fmt::format("cannot write {}: {}", path.string(), std::strerror(errno)));
}

}  // namespace stoker::cli
