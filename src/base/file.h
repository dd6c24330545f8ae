#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <utility>

#include "base/bytes.h"

namespace stoker {

class Descriptor;

/// Maps a whole file for reading.
Bytes map_file(const std::filesystem::path& path);

/// Tells when a mapped file has been written in place, after which reading the mapping gives mixed contents
/// or ends the process. Replacing or deleting the file does a mapping no harm.
class FileStamp {
 public:
  explicit FileStamp(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  void expect_unchanged() const;

 private:
  struct State {
    std::pair<std::uint64_t, std::uint64_t> identity;
    std::int64_t bytes, seconds, nanoseconds;
    bool operator==(const State&) const = default;
  };

  State read_state() const;

  std::filesystem::path path_;
  /// Follows the file through a rename. Null where the process holds too many.
  std::shared_ptr<const Descriptor> file_;
  State first_;
};

/// Takes the successive pieces of a file or buffer.
using ByteSink = std::function<void(std::span<const std::byte>)>;

enum class Durability : std::uint8_t {
  /// Waits for the disk, so that a loss of power leaves the old file or the new.
  synced,
  /// For files that are checked when read, and can be made again.
  unsynced,
};

/// Replaces `path` with what `write` gives its sink. After a failure or a kill the old file is whole.
void write_file(const std::filesystem::path& path, const std::function<void(const ByteSink&)>& write,
                Durability durability = Durability::synced);

}  // namespace stoker
