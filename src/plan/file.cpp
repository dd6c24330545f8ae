#include "plan/file.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "base/error.h"
#include "base/hash.h"
#include "base/integer.h"
#include "plan/foreign.h"

namespace stoker::plan {
namespace {

static_assert(std::endian::native == std::endian::little && sizeof(Prelude) == 64);

constexpr std::array<unsigned char, 8> magic{0x89, 'S', 'T', 'O', 'K', 'E', 'R', '\n'};
constexpr std::int64_t weights_alignment = 4096;
constexpr std::uint64_t max_section_bytes = (std::uint64_t{1} << 31) - 2;
constexpr std::uint64_t max_weight_bytes = std::uint64_t{1} << 40;

std::uint64_t checksum_of(const Prelude& prelude) {
  return hash_bytes(std::as_bytes(std::span(&prelude, 1)).first(offsetof(Prelude, checksum)));
}

/// The zeros between the code and the weights.
std::size_t padding_bytes(std::size_t description_bytes, std::size_t code_bytes) {
  const auto end = static_cast<std::int64_t>(sizeof(Prelude) + description_bytes + code_bytes);
  return round_up(end, weights_alignment) - end;
}

[[noreturn]] void fail_damaged(std::string_view part) {
  fail(ErrorCode::invalid_plan, "the plan is damaged in its {}", part);
}

[[noreturn]] void fail_not_a_plan(std::span<const std::byte> start) {
  fail(ErrorCode::invalid_plan, "this is not a Stoker plan{}",
       foreign_advice(start).value_or(": if it is a model, make a plan of it with `stoker build`"));
}

}  // namespace

std::uint64_t chunk_checksum(std::uint64_t offset, std::span<const std::byte> chunk) {
  return hash_bytes(chunk, offset / chunk_bytes);
}

std::uint64_t file_bytes(std::size_t description_bytes, std::size_t code_bytes, std::uint64_t weight_bytes) {
  return sizeof(Prelude) + description_bytes + code_bytes + padding_bytes(description_bytes, code_bytes) +
         weight_bytes + chunk_count(weight_bytes) * sizeof(std::uint64_t);
}

void write_plan(const Bytes& description, const Bytes& code, std::uint64_t weight_bytes,
                const WeightSource& weights, const ByteSink& sink) {
  Prelude prelude{.magic = magic,
                  .version = format_version,
                  .description_bytes = description.size(),
                  .code_bytes = code.size(),
                  .weight_bytes = weight_bytes,
                  .description_checksum = hash_bytes(description.view()),
                  .code_checksum = hash_bytes(code.view())};
  prelude.checksum = checksum_of(prelude);
  sink(std::as_bytes(std::span(&prelude, 1)));
  sink(description.view());
  sink(code.view());
  sink(std::vector<std::byte>(padding_bytes(description.size(), code.size())));

  std::vector<std::uint64_t> checksums;
  std::vector<std::byte> chunk;
  for (std::uint64_t offset = 0; offset < weight_bytes; offset += chunk_bytes) {
    chunk.resize(std::min<std::uint64_t>(chunk_bytes, weight_bytes - offset));
    weights(offset, chunk);
    checksums.push_back(chunk_checksum(offset, chunk));
    sink(chunk);
  }
  sink(std::as_bytes(std::span(checksums)));
}

bool has_magic(std::span<const std::byte> start) {
  return start.size() >= magic.size() &&
         std::ranges::equal(start.first(magic.size()), std::as_bytes(std::span(magic)));
}

void fail_cut_short() { fail(ErrorCode::invalid_plan, "the plan is cut short"); }

FileParser::FileParser(Source source, std::optional<std::uint64_t> available) : source_(std::move(source)) {
  const auto bytes = std::as_writable_bytes(std::span(&prelude_, 1));
  const std::size_t count = source_(bytes);
  if (count == 0) fail(ErrorCode::invalid_plan, "the plan is cut short: it is empty");
  if (std::memcmp(bytes.data(), magic.data(), std::min(count, magic.size())) != 0)
    fail_not_a_plan(bytes.first(count));
  if (count < bytes.size()) fail_cut_short();
  if (prelude_.checksum != checksum_of(prelude_)) fail_damaged("prelude");
  if (prelude_.version > format_version) {
    fail(ErrorCode::invalid_plan,
         "the plan is too new: it has format version {}, and this Stoker reads up to {}", prelude_.version,
         format_version);
  }
  if (prelude_.version == 0 || prelude_.reserved != 0 || prelude_.description_bytes > max_section_bytes ||
      prelude_.code_bytes > max_section_bytes || prelude_.weight_bytes > max_weight_bytes) {
    fail(ErrorCode::invalid_plan, "the plan is malformed: its prelude is out of range");
  }
  const std::uint64_t needed =
      file_bytes(prelude_.description_bytes, prelude_.code_bytes, prelude_.weight_bytes);
  if (available && *available < needed) {
    fail(ErrorCode::invalid_plan, "the plan is cut short: it has {} of its {} bytes", *available, needed);
  }
}

Bytes FileParser::read_description() {
  return read_section(prelude_.description_bytes, prelude_.description_checksum, "description");
}

Bytes FileParser::read_code() {
  Bytes code = read_section(prelude_.code_bytes, prelude_.code_checksum, "code");
  std::vector<std::byte> padding(padding_bytes(prelude_.description_bytes, prelude_.code_bytes));
  read(padding);
  if (std::ranges::count(padding, std::byte{}) != padding.size()) fail_damaged("padding");
  return code;
}

void FileParser::check_weights(std::span<const std::uint64_t> checksums) {
  std::vector<std::uint64_t> stored(checksums.size());
  read(std::as_writable_bytes(std::span(stored)));
  if (!std::ranges::equal(stored, checksums)) fail_damaged("weights");
}

void FileParser::read(std::span<std::byte> to) {
  if (source_(to) != to.size()) fail_cut_short();
}

Bytes FileParser::read_section(std::uint64_t bytes, std::uint64_t checksum, std::string_view name) {
  Bytes section = Bytes::make(bytes, [&](std::span<std::byte> to) { read(to); });
  if (hash_bytes(section.view()) != checksum) fail_damaged(name);
  return section;
}

}  // namespace stoker::plan
