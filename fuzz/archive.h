#pragma once

// A zip archive's checksums and sizes would stop nearly every mutation before it reached a reader. So an
// input is the entries alone, each a separator, a name, a newline and the contents, and the archive is made
// around them.

#include <zip.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

inline constexpr std::string_view entry_separator = "\n--entry--";

/// An input that has no entries is given as it is, which fuzzes the zip reader.
inline std::vector<std::byte> archive_of(std::span<const std::byte> input) {
  std::string_view rest(reinterpret_cast<const char*>(input.data()), input.size());
  if (!rest.starts_with(entry_separator)) return {input.begin(), input.end()};

  const std::unique_ptr<zip_source_t, decltype(&zip_source_free)> buffer(
      zip_source_buffer_create(nullptr, 0, 0, nullptr), zip_source_free);
  zip_source_keep(buffer.get());
  zip_t* archive = zip_open_from_source(buffer.get(), ZIP_TRUNCATE, nullptr);
  while (!rest.empty()) {
    rest.remove_prefix(entry_separator.size());
    const std::string_view entry = rest.substr(0, rest.find(entry_separator));
    rest.remove_prefix(entry.size());
    const std::string name = "model/" + std::string(entry.substr(0, entry.find('\n')));
    const std::string_view contents = entry.substr(entry.find('\n') + 1);
    zip_source_t* source = zip_source_buffer(archive, contents.data(), contents.size(), 0);
    const zip_int64_t index = zip_file_add(archive, name.c_str(), source, 0);
    if (index < 0) zip_source_free(source);
    if (index >= 0) zip_set_file_compression(archive, index, ZIP_CM_STORE, 0);
  }
  if (zip_close(archive) != 0) zip_discard(archive);

  zip_stat_t status{};
  if (zip_source_stat(buffer.get(), &status) != 0 || zip_source_open(buffer.get()) != 0) return {};
  std::vector<std::byte> bytes(status.size);
  zip_source_read(buffer.get(), bytes.data(), bytes.size());
  zip_source_close(buffer.get());
  return bytes;
}
