#include "import/onnx/external_data.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace stoker::onnx {
namespace {

namespace fs = std::filesystem;

fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::canonical(path, error);
  if (error) fail(ErrorCode::io, "cannot open {}: {}", path.string(), error.message());
  return real;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

std::size_t parse_size(std::string_view text, std::size_t otherwise) {
  if (text.empty()) return otherwise;
  std::size_t size = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), size);
  if (error != std::errc() || end != text.end())
    fail(ErrorCode::invalid_model, "\"{}\" is no offset or length", text);
  return size;
}

}  // namespace

fs::path ExternalData::resolve(std::string_view location) const {
  if (model_.empty()) {
    fail(ErrorCode::invalid_argument, "its data is in \"{}\", so the model must be opened by its path",
         location);
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (!relative.empty() && relative.is_relative() && *relative.begin() != "..") {
    const fs::path folder = real_path(fs::absolute(model_).parent_path());
    fs::path file = real_path(folder / relative);
    if (is_within(file, folder)) return file;
    const fs::path blobs = real_path(model_).parent_path();
    if (blobs.filename() == "blobs" && file.parent_path() == blobs) return file;
  }
  fail(ErrorCode::invalid_model, "external data \"{}\" is outside the model's folder", location);
}

Bytes ExternalData::find(std::string_view location, std::string_view offset, std::string_view length) {
  if (!files_.contains(location)) {
    const fs::path path = resolve(location);
    stamps_.emplace_back(path);
    files_[location] = map_file(path);
  }
  const Bytes& file = files_[location];
  const std::size_t start = parse_size(offset, 0);
  const std::size_t rest = file.size() - std::min(start, file.size());
  const std::size_t size = parse_size(length, rest);
  if (start > file.size() || size > rest) {
    fail(ErrorCode::invalid_model, "its {} bytes at offset {} lie beyond the {} of \"{}\"", size, start,
         file.size(), location);
  }
  return file.part(start, size);
}

}  // namespace stoker::onnx
