#include "source.h"

#include <nanobind/stl/filesystem.h>

#include <algorithm>
#include <cstring>

namespace stoker::python {
namespace {

class BufferReader final : public Reader {
 public:
  explicit BufferReader(nb::handle source) {
    if (PyObject_GetBuffer(source.ptr(), &buffer_, PyBUF_SIMPLE) != 0) throw nb::python_error();
    memory_.open(bytes());
  }
  ~BufferReader() override { PyBuffer_Release(&buffer_); }
  BufferReader(const BufferReader&) = delete;
  BufferReader& operator=(const BufferReader&) = delete;

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(buffer_.buf), static_cast<std::size_t>(buffer_.len)};
  }
  std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override {
    return memory_.read_at(offset, to);
  }
  Access access() const override { return memory_.access(); }
  std::optional<std::uint64_t> size() const override { return memory_.size(); }

 private:
  Py_buffer buffer_{};
  MemoryReader memory_{std::span<const std::byte>()};
};

class FileObjectReader final : public Reader {
 public:
  explicit FileObjectReader(nb::handle file) : read_(file.attr("read")) {}

  std::size_t read_at(std::uint64_t /*offset*/, std::span<std::byte> to) override {
    constexpr std::size_t longest_piece = 4 << 20;
    const nb::gil_scoped_acquire acquire;
    if (!acquire) return 0;
    const std::size_t wanted = std::min(to.size(), longest_piece);
    const auto piece = expect<nb::bytes>(read_(wanted), "what a file's read() gives", "bytes");
    if (piece.size() > wanted) refuse("the file's read({}) gave {} bytes", wanted, piece.size());
    std::memcpy(to.data(), piece.data(), piece.size());
    return piece.size();
  }

 private:
  nb::object read_;
};

}  // namespace

std::optional<std::filesystem::path> as_path(nb::handle source) {
  if (!nb::isinstance<nb::str>(source) && !nb::hasattr(source, "__fspath__")) return std::nullopt;
  return expect<std::filesystem::path>(source, "a path", "valid on this system");
}

std::unique_ptr<Reader> open_reader(nb::handle source) {
  if (PyObject_CheckBuffer(source.ptr())) return std::make_unique<BufferReader>(source);
  if (nb::hasattr(source, "read")) return std::make_unique<FileObjectReader>(source);
  refuse("expected a path, bytes or a binary file, not a {}", nb::inst_name(source).c_str());
}

std::span<const std::byte> read_all(Reader& reader, std::vector<std::byte>& storage) {
  if (const auto* buffer = dynamic_cast<const BufferReader*>(&reader)) return buffer->bytes();
  storage.resize(1 << 20);
  std::size_t size = 0;
  while ((size += reader.read(std::span(storage).subspan(size))) == storage.size()) storage.resize(2 * size);
  return std::span(storage).first(size);
}

}  // namespace stoker::python
