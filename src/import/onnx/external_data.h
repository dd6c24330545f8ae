#pragma once

#include <filesystem>
#include <map>
#include <string_view>
#include <vector>

#include "base/file.h"

namespace stoker::onnx {

/// The files beside a model that hold its weights, each mapped once.
///
/// A model is untrusted, so it may name only files within its folder. The one exception is a model hub's
/// cache, where the model and its data are all links into one folder named "blobs".
class ExternalData {
 public:
  explicit ExternalData(std::filesystem::path model) : model_(std::move(model)) {}

  /// Takes the entries of a tensor's `external_data`. `offset` and `length` may be empty.
  Bytes find(std::string_view location, std::string_view offset, std::string_view length);

  const std::vector<FileStamp>& stamps() const { return stamps_; }

 private:
  std::filesystem::path resolve(std::string_view location) const;

  std::filesystem::path model_;
  std::map<std::string_view, Bytes> files_;
  std::vector<FileStamp> stamps_;
};

}  // namespace stoker::onnx
