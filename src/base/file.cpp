#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <semaphore>
#include <system_error>

#include "base/error.h"

namespace stoker {

class Descriptor {
 public:
  explicit Descriptor(int value) : value_(value) {}
  ~Descriptor() {
    if (value_ >= 0) ::close(value_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  operator int() const { return value_; }

 private:
  int value_;
};

namespace {

namespace fs = std::filesystem;

/// Reports `errno`.
[[noreturn]] void fail_on(const fs::path& path, std::string_view action) {
  const int error = errno;
  fail(error == ENOMEM ? ErrorCode::out_of_memory : ErrorCode::io, "{}: cannot {}: {}", path.string(), action,
       std::generic_category().message(error));
}

ByteSink sink_to(int descriptor, const fs::path& path) {
  return [descriptor, path](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) fail_on(path, "write");
      if (count > 0) bytes = bytes.subspan(count);
    }
  };
}

/// Where a dangling symbolic link ends. Any other path is its own end.
fs::path end_of_links(fs::path path) {
  std::error_code no_link;
  for (fs::path next = fs::read_symlink(path, no_link); !no_link; next = fs::read_symlink(path, no_link))
    path = path.parent_path() / next;
  return path;
}

// The host needs its descriptors, and some exporters write a file for each tensor.
std::shared_ptr<const Descriptor> hold(const fs::path& path) {
  static std::counting_semaphore spare(64);
  if (!spare.try_acquire()) return nullptr;
  return {new Descriptor(::open(path.c_str(), O_PATH | O_CLOEXEC)), [](const Descriptor* file) {
            delete file;
            spare.release();
          }};
}

}  // namespace

Bytes map_file(const fs::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (file < 0 || ::fstat(file, &status) != 0) fail_on(path, "open");
  if (!S_ISREG(status.st_mode))
    fail(ErrorCode::io, "{}: cannot open: it is not a regular file", path.string());
  const std::size_t size = status.st_size;
  if (size == 0) return {};
  void* start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  if (start == MAP_FAILED) fail_on(path, "map");
  return {std::shared_ptr<void>(start, [size](void* mapped) { ::munmap(mapped, size); }),
          {static_cast<const std::byte*>(start), size}};
}

FileStamp::FileStamp(const fs::path& path)
    : path_(fs::absolute(path)), file_(hold(path)), first_(read_state()) {}

// All zeros where there is no file.
FileStamp::State FileStamp::read_state() const {
  struct stat status{};
  file_ && *file_ >= 0 ? ::fstat(*file_, &status) : ::stat(path_.c_str(), &status);
  return {{status.st_dev, status.st_ino}, status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

void FileStamp::expect_unchanged() const {
  const State now = read_state();
  if (now.identity == first_.identity && now != first_)
    fail(ErrorCode::io, "{} has been overwritten since the model was opened; open it again", path_.string());
}

void write_file(const fs::path& path, const std::function<void(const ByteSink&)>& write,
                Durability durability) {
  struct stat old{};
  const bool exists = ::stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail_on(path, "write");  // Such as links that form a loop.
  if (exists && !S_ISREG(old.st_mode)) {
    // A device or a pipe is written, not replaced.
    const Descriptor file(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (file < 0) fail_on(path, "write");
    write(sink_to(file, path));
    return;
  }

  std::error_code error;
  fs::path target = fs::canonical(path, error);  // A symbolic link stays a link.
  if (error) target = exists ? path : end_of_links(path);
  std::random_device random;
  const fs::path partial = target.parent_path() / fmt::format(".stoker-{:08x}{:08x}", random(), random());
  // A file with no name leaves nothing behind after a kill. Some file systems, NFS among them, have none.
  const fs::path descriptors = "/proc/thread-self/fd";
  const fs::path folder = partial.parent_path() / ".";
  const int unnamed =
      fs::exists(descriptors, error) ? ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666) : -1;
  const Descriptor file(
      unnamed >= 0 ? unnamed : ::open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file < 0) fail_on(path, "write");
  try {
    if (exists) ::fchmod(file, old.st_mode & 0777);
    write(sink_to(file, path));
    if (durability == Durability::synced && ::fdatasync(file) != 0) fail_on(path, "write");
    if (unnamed >= 0 && ::linkat(AT_FDCWD, (descriptors / std::to_string(unnamed)).c_str(), AT_FDCWD,
                                 partial.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail_on(path, "write");
    if (::rename(partial.c_str(), target.c_str()) != 0) fail_on(path, "write");
  } catch (...) {
    ::unlink(partial.c_str());
    throw;
  }
}

}  // namespace stoker
