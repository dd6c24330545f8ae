#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"

namespace stoker::torch {

/// Whether these bytes start as a zip archive does.
bool is_archive(std::span<const std::byte> bytes);

/// The zip archive of a .pt or .pt2 file. All its entries lie in one folder, which names here leave out:
/// "data.pkl", "code/__torch__.py". It is cheap to copy, and thread-safe.
class Archive {
 public:
  explicit Archive(Bytes bytes);

  bool contains(std::string_view name) const;
  /// Sorted.
  std::vector<std::string> names() const;
  /// A stored entry shares the archive's bytes. A compressed one is inflated once, and kept.
  Bytes read(std::string_view name) const;

 private:
  class State;
  std::shared_ptr<State> state_;
};

inline std::string_view as_text(const Bytes& bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace stoker::torch
