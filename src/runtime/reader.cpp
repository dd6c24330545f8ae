#include <fcntl.h>
#include <stoker/reader.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <vector>

#include "base/error.h"
#include "cuda/pointer.h"
#include "runtime/device_handle.h"
#include "runtime/upload.h"
#include "shape/operation.h"

namespace stoker {
namespace {

void require_open(const Reader& reader) {
  if (!reader.is_open()) fail(ErrorCode::io, "the reader is closed");
}

/// The GPU that holds this memory, or the CPU where the host can write it.
Device device_of(const void* pointer) {
  if (!gpu::is_driver_loaded() || gpu::device_count() == 0) return cpu();
  const gpu::PointerInfo info = gpu::inspect_pointer(pointer);
  using enum gpu::PointerInfo::Kind;
  return info.kind == device || info.kind == managed ? cuda(info.device) : cpu();
}

}  // namespace

std::uint64_t Reader::seek(std::int64_t offset, Origin origin) {
  require_open(*this);
  const std::optional<std::uint64_t> length = size();
  if (origin == Origin::end && !length) fail(ErrorCode::io, "cannot seek from the end: the size is unknown");
  const std::uint64_t base = origin == Origin::start     ? 0
                             : origin == Origin::current ? position_
                                                         : length.value_or(0);
  const std::int64_t target = shape::apply(shape::Operation::add, static_cast<std::int64_t>(base), offset);
  if (target < 0 || (length && target > *length)) {
    fail(ErrorCode::io, "cannot seek to byte {}: it is outside the source", target);
  }
  if (access() == Access::forward && target != position_) fail(ErrorCode::io, "this source cannot seek");
  return position_ = target;
}

std::size_t Reader::read(std::span<std::byte> to) {
  require_open(*this);
  const std::size_t count = runtime::read_fully(*this, position_, to);
  position_ += count;
  return count;
}

std::size_t Reader::read(void* to, std::size_t bytes, Stream stream) {
  require_open(*this);
  if (bytes == 0) return 0;
  if (!to) fail(ErrorCode::invalid_argument, "cannot read to a null pointer");
  const std::span target(static_cast<std::byte*>(to), bytes);
  const runtime::DeviceHandle device(device_of(to));
  if (!device.gpu()) return read(target);

  const auto scope = device.enter();
  device.wait(stream);
  const std::uint64_t start = position_;
  if (const auto length = size(); length && access() == Access::concurrent) {
    const std::size_t count = std::min<std::uint64_t>(bytes, *length - std::min(start, *length));
    runtime::upload(device, target.first(count), true, [&](std::uint64_t offset, std::span<std::byte> chunk) {
      if (runtime::read_fully(*this, start + offset, chunk) != chunk.size()) {
        fail(ErrorCode::io, "the source is shorter than it said");
      }
    });
    position_ += count;
    return count;
  }
  std::vector<std::byte> piece(std::min(bytes, plan::chunk_bytes));
  while (position_ - start < bytes) {
    const std::size_t done = position_ - start;
    const std::size_t count = read(std::span(piece).first(std::min(piece.size(), bytes - done)));
    if (count == 0) break;
    device.copy(&target[done], piece.data(), count, stream);
    device.wait(stream);
  }
  return position_ - start;
}

FileReader::FileReader() { close(); }

FileReader::FileReader(const std::filesystem::path& path) { open(path); }

FileReader::~FileReader() { close(); }

void FileReader::open(const std::filesystem::path& path) {
  close();
  descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  struct stat status{};
  const int error = descriptor_ < 0 || ::fstat(descriptor_, &status) != 0 ? errno
                    : S_ISDIR(status.st_mode)                             ? EISDIR
                                                                          : 0;
  if (error != 0) {
    close();
    fail(ErrorCode::io, "{}: cannot open: {}", path.string(), std::generic_category().message(error));
  }
  if (S_ISREG(status.st_mode)) size_ = status.st_size;
  mark_open();
}

void FileReader::close() {
  if (descriptor_ >= 0) ::close(std::exchange(descriptor_, -1));
  size_.reset();
  Reader::close();
}

std::size_t FileReader::read_at(std::uint64_t offset, std::span<std::byte> to) {
  require_open(*this);
  while (true) {
    const ssize_t count = size_ ? ::pread(descriptor_, to.data(), to.size(), static_cast<off_t>(offset))
                                : ::read(descriptor_, to.data(), to.size());
    if (count >= 0) return count;
    if (errno != EINTR) fail(ErrorCode::io, "cannot read: {}", std::generic_category().message(errno));
  }
}

void MemoryReader::open(std::span<const std::byte> bytes) {
  bytes_ = bytes;
  mark_open();
}

std::size_t MemoryReader::read_at(std::uint64_t offset, std::span<std::byte> to) {
  require_open(*this);
  if (offset >= bytes_.size()) return 0;
  const std::size_t count = std::min<std::uint64_t>(to.size(), bytes_.size() - offset);
  std::copy_n(&bytes_[offset], count, to.data());
  return count;
}

}  // namespace stoker
