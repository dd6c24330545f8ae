#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include <stoker/types.h>

namespace stoker {

/// A source of bytes. One of your own needs only `read_at`. Failures are `io` errors.
class STOKER_API Reader {
 public:
  enum class Origin : std::uint8_t { start, current, end };

  enum class Access : std::uint8_t {
    forward,     ///< Each `read_at` starts where the last one ended, as in a pipe.
    random,      ///< `read_at` takes any offset. It is called on the thread that uses the reader.
    concurrent,  ///< Several threads may call `read_at` at once, so a plan loads in parallel.
  };

  virtual ~Reader() = default;

  /// Fills the start of `to`, in host memory, from `offset`. Gives the count, which is 0 only at the end.
  /// It does not change `position()`.
  virtual std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) = 0;
  virtual Access access() const { return Access::forward; }
  /// The length of the source, where it is known.
  virtual std::optional<std::uint64_t> size() const { return std::nullopt; }
  /// An override calls this one too.
  virtual void close() { is_open_ = false; }

  bool is_open() const { return is_open_; }
  std::uint64_t position() const { return position_; }

  /// Gives the new position. One outside the source is an error, and leaves the position as it was.
  std::uint64_t seek(std::int64_t offset, Origin origin = Origin::start);
  void reset() { seek(0); }

  /// Reads to host or device memory, and gives the count, which is short only at the end. A copy to a
  /// device follows the work on `stream`, and is finished when this returns.
  std::size_t read(void* to, std::size_t bytes, Stream stream = nullptr);
  /// The same, for host memory alone.
  std::size_t read(std::span<std::byte> to);

 protected:
  /// Marks the reader open, at its start.
  void mark_open() {
    is_open_ = true;
    position_ = 0;
  }

 private:
  bool is_open_ = true;
  std::uint64_t position_ = 0;
};

/// Reads a file, or a pipe that has a path.
class STOKER_API FileReader final : public Reader {
 public:
  /// Closed, until `open`.
  FileReader();
  explicit FileReader(const std::filesystem::path& path);
  ~FileReader() override;
  FileReader(const FileReader&) = delete;
  FileReader& operator=(const FileReader&) = delete;

  /// Closes the present file, if any, and opens this one.
  void open(const std::filesystem::path& path);
  void close() override;
  std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override;
  Access access() const override { return size_ ? Access::concurrent : Access::forward; }
  std::optional<std::uint64_t> size() const override { return size_; }

 private:
  int descriptor_ = -1;
  std::optional<std::uint64_t> size_;
};

/// Reads the caller's bytes, which must outlast the reads.
class STOKER_API MemoryReader final : public Reader {
 public:
  explicit MemoryReader(std::span<const std::byte> bytes) : bytes_(bytes) {}

  /// Starts again, on these bytes.
  void open(std::span<const std::byte> bytes);
  std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override;
  Access access() const override { return Access::concurrent; }
  std::optional<std::uint64_t> size() const override { return bytes_.size(); }

 private:
  std::span<const std::byte> bytes_;
};

}  // namespace stoker
