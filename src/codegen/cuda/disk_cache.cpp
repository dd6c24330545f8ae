#include "codegen/cuda/disk_cache.h"

#include <cstdlib>
#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"

namespace stoker::codegen::cuda {
namespace {

namespace fs = std::filesystem;

std::optional<fs::path> path_of(std::string_view key) {
  const auto bytes = std::as_bytes(std::span(key));
  const std::string name = fmt::format("{:016x}{:016x}", hash_bytes(bytes), hash_bytes(bytes, 1));
  for (const auto& [variable, below] :
       {std::pair("STOKER_CACHE_DIR", ""), {"XDG_CACHE_HOME", "stoker"}, {"HOME", ".cache/stoker"}}) {
    const char* folder = std::getenv(variable);
    if (folder && *folder) return fs::path(folder) / below / name;
  }
  return std::nullopt;
}

}  // namespace

// A file is its value's hash, and then the value.
std::optional<Bytes> read_cache(std::string_view key) {
  const std::optional<fs::path> path = path_of(key);
  std::error_code ignored;
  if (!path || !fs::is_regular_file(*path, ignored)) return std::nullopt;
  try {
    const Bytes file = map_file(*path);
    std::uint64_t hash = 0;
    if (file.size() < sizeof hash) return std::nullopt;
    std::memcpy(&hash, file.data(), sizeof hash);
    const std::span<const std::byte> value = file.view().subspan(sizeof hash);
    return hash == hash_bytes(value) ? std::optional(Bytes::copy_of(value)) : std::nullopt;
  } catch (const Error& error) {
    log(LogLevel::debug, "the cache could not be read: {}", error.what());
    return std::nullopt;
  }
}

void write_cache(std::string_view key, std::span<const std::byte> value) {
  const std::optional<fs::path> path = path_of(key);
  if (!path) return;
  std::error_code ignored;
  fs::create_directories(path->parent_path(), ignored);
  const std::uint64_t hash = hash_bytes(value);
  try {
    write_file(
        *path,
        [&](const ByteSink& sink) {
          sink(std::as_bytes(std::span(&hash, 1)));
          sink(value);
        },
        Durability::unsynced);
  } catch (const Error& error) {
    log(LogLevel::debug, "the cache could not be written: {}", error.what());
  }
}

}  // namespace stoker::codegen::cuda
