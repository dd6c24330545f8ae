#include "import/torch/archive.h"

#include <zip.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "base/error.h"

namespace stoker::torch {
namespace {

// Source text shrinks about twentyfold and weights hardly at all. More than this is a trap.
constexpr std::uint64_t most_inflation = 200;
constexpr std::uint64_t inflation_allowance = std::uint64_t{64} << 20;

/// Feeds libzip from memory. That library does not say where an entry's data lies, but its reads show it.
struct Source {
  Bytes bytes;
  std::uint64_t position = 0;
  std::uint64_t last_read = 0;
  zip_error_t error{};

  zip_int64_t read(void* to, std::uint64_t length) {
    length = std::min(length, bytes.size() - position);
    if (length == 0) return 0;
    std::memcpy(to, bytes.data() + position, length);
    last_read = std::exchange(position, position + length);
    return static_cast<zip_int64_t>(length);
  }

  zip_int64_t seek(void* request, std::uint64_t length) {
    const zip_int64_t target =
        zip_source_seek_compute_offset(position, bytes.size(), request, length, &error);
    if (target < 0) return -1;
    position = target;
    return 0;
  }

  zip_int64_t describe(zip_stat_t* status) const {
    zip_stat_init(status);
    status->valid = ZIP_STAT_SIZE;
    status->size = bytes.size();
    return sizeof(zip_stat_t);
  }

  static zip_int64_t serve(void* state, void* data, zip_uint64_t length, zip_source_cmd_t command) {
    Source& source = *static_cast<Source*>(state);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_SEEKABLE;
      case ZIP_SOURCE_READ: return source.read(data, length);
      case ZIP_SOURCE_SEEK: return source.seek(data, length);
      case ZIP_SOURCE_TELL: return static_cast<zip_int64_t>(source.position);
      case ZIP_SOURCE_STAT: return source.describe(static_cast<zip_stat_t*>(data));
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&source.error, data, length);
      default: return 0;
    }
  }
};

using Zip = std::unique_ptr<zip_t, decltype(&zip_discard)>;
using ZipFile = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

Zip open_zip(Source& from) {
  zip_error_t error;
  zip_error_init(&error);
  zip_source_t* source = zip_source_function_create(Source::serve, &from, &error);
  Zip zip(source != nullptr ? zip_open_from_source(source, ZIP_RDONLY, &error) : nullptr, zip_discard);
  if (zip) return zip;
  zip_source_free(source);
  const std::string reason = zip_error_strerror(&error);
  zip_error_fini(&error);
  fail(ErrorCode::invalid_model, "the zip archive is damaged or cut short: {}", reason);
}

}  // namespace

class Archive::State {
 public:
  explicit State(Bytes bytes) : source_{std::move(bytes)}, zip_(open_zip(source_)) {
    for (zip_int64_t index = 0; index < zip_get_num_entries(zip_.get(), 0); ++index) {
      const char* name = zip_get_name(zip_.get(), index, ZIP_FL_ENC_RAW);
      const std::string_view path = name != nullptr ? name : "";
      entries.emplace(path.substr(path.find('/') + 1), Entry{static_cast<zip_uint64_t>(index)});
    }
  }

  struct Entry {
    zip_uint64_t index;
    std::optional<Bytes> bytes;
  };

  Bytes read(Entry& entry) {
    const std::scoped_lock lock(mutex_);
    if (entry.bytes) return *entry.bytes;
    zip_stat_t status;
    const ZipFile file(zip_fopen_index(zip_.get(), entry.index, 0), zip_fclose);
    if (!file || zip_stat_index(zip_.get(), entry.index, 0, &status) != 0)
      fail(ErrorCode::invalid_model, "{}", zip_strerror(zip_.get()));
    return entry.bytes.emplace(status.comp_method == ZIP_CM_STORE ? locate(file.get(), status.size)
                                                                  : inflate(file.get(), status.size));
  }

  std::map<std::string, Entry, std::less<>> entries;

 private:
  Bytes locate(zip_file_t* file, std::uint64_t size) {
    if (size == 0) return {};
    std::byte first{};
    if (zip_fread(file, &first, 1) != 1 || size > source_.bytes.size() - source_.last_read)
      fail(ErrorCode::invalid_model, "it is damaged or cut short");
    return source_.bytes.part(source_.last_read, size);
  }

  Bytes inflate(zip_file_t* file, std::uint64_t size) {
    const std::uint64_t limit = inflation_allowance + most_inflation * source_.bytes.size();
    if (size > limit - inflated_)
      fail(ErrorCode::invalid_model, "the archive inflates to more than {} times its size", most_inflation);
    inflated_ += size;
    return Bytes::make(size, [&](std::span<std::byte> to) {
      // Reading past the end makes libzip compare the checksum.
      std::byte beyond{};
      if (zip_fread(file, to.data(), to.size()) != std::ssize(to) || zip_fread(file, &beyond, 1) != 0)
        fail(ErrorCode::invalid_model, "it is damaged or cut short");
    });
  }

  std::mutex mutex_;
  Source source_;
  Zip zip_;
  std::uint64_t inflated_ = 0;
};

bool is_archive(std::span<const std::byte> bytes) {
  return bytes.size() >= 4 && std::memcmp(bytes.data(), "PK\x03\x04", 4) == 0;
}

Archive::Archive(Bytes bytes) : state_(std::make_shared<State>(std::move(bytes))) {
  if (contains("byteorder") && as_text(read("byteorder")) == "big")
    fail(ErrorCode::unsupported, "the file was saved on a big-endian machine");
}

bool Archive::contains(std::string_view name) const { return state_->entries.contains(name); }

std::vector<std::string> Archive::names() const {
  std::vector<std::string> names;
  for (const auto& entry : state_->entries) names.push_back(entry.first);
  return names;
}

Bytes Archive::read(std::string_view name) const {
  const auto found = state_->entries.find(name);
  if (found == state_->entries.end()) fail(ErrorCode::invalid_model, "the archive has no entry \"{}\"", name);
  return with_context([&] { return fmt::format("entry \"{}\"", name); },
                      [&] { return state_->read(found->second); });
}

}  // namespace stoker::torch
