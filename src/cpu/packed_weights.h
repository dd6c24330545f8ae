#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <mutex>
#include <utility>
#include <vector>

#include "cpu/layout.h"
#include "cpu/memory.h"

namespace stoker::kernels {

enum class Form : std::uint8_t { panels, winograd_2, winograd_4 };

/// The forms in which one step's constant weights have been packed. All the contexts of an engine share them.
class PackedWeights {
 public:
  /// The `size` bytes of the form that `key` names, be it a `Form` or a library's own description. The first
  /// call for a form has `pack` write them.
  template <class Key>
  const std::byte* get(const Key& key, Index size, const std::function<void(std::byte*)>& pack) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [stored, bytes] : forms_) {
      if (const auto* other = std::any_cast<Key>(&stored); other != nullptr && *other == key)
        return bytes.get();
    }
    AlignedBytes bytes = allocate(size);
    pack(bytes.get());
    return forms_.emplace_back(key, std::move(bytes)).second.get();
  }

 private:
  std::mutex mutex_;
  std::vector<std::pair<std::any, AlignedBytes>> forms_;
};

}  // namespace stoker::kernels
