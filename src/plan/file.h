#pragma once

// The plan file, which docs/plan-format.md describes.

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "base/bytes.h"
#include "base/file.h"

namespace stoker::plan {

inline constexpr std::uint32_t format_version = 4;

/// The weights are checksummed, read and copied in chunks of this size.
inline constexpr std::size_t chunk_bytes = std::size_t{2} << 20;

constexpr std::size_t chunk_count(std::uint64_t weight_bytes) {
  return (weight_bytes + chunk_bytes - 1) / chunk_bytes;
}
std::uint64_t chunk_checksum(std::uint64_t offset, std::span<const std::byte> chunk);

/// Fills `chunk` with the weights from `offset` on.
using WeightSource = std::function<void(std::uint64_t offset, std::span<std::byte> chunk)>;

std::uint64_t file_bytes(std::size_t description_bytes, std::size_t code_bytes, std::uint64_t weight_bytes);

void write_plan(const Bytes& description, const Bytes& code, std::uint64_t weight_bytes,
                const WeightSource& weights, const ByteSink& sink);

/// The first bytes of a file. All its fields are little-endian.
struct Prelude {
  std::array<unsigned char, 8> magic;
  std::uint32_t version;
  std::uint32_t reserved;
  std::uint64_t description_bytes, code_bytes, weight_bytes;
  std::uint64_t description_checksum, code_checksum;
  /// Of the fields above. Every version keeps it here, so that damage is not taken for a newer version.
  std::uint64_t checksum;
};

bool has_magic(std::span<const std::byte> start);

[[noreturn]] void fail_cut_short();

/// Reads the sections of a file in their order, and checks each.
class FileParser {
 public:
  /// Fills all of its argument unless the file ends, and gives the count.
  using Source = std::function<std::size_t(std::span<std::byte>)>;

  /// Reads the prelude. `available` is the length of the source, where that is known.
  FileParser(Source source, std::optional<std::uint64_t> available);

  std::uint64_t weight_bytes() const { return prelude_.weight_bytes; }
  std::uint64_t code_bytes() const { return prelude_.code_bytes; }

  Bytes read_description();
  /// Leaves the source at the weights, which the caller reads.
  Bytes read_code();
  /// Compares the checksums after the weights with those of the chunks as they were read.
  void check_weights(std::span<const std::uint64_t> checksums);

 private:
  void read(std::span<std::byte> to);
  Bytes read_section(std::uint64_t bytes, std::uint64_t checksum, std::string_view name);

  Source source_;
  Prelude prelude_{};
};

}  // namespace stoker::plan
