#pragma once

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <utility>
#include <vector>

#include "cpu/layout.h"
#include "cpu/memory.h"

namespace stoker::kernels {

enum class Form : std::uint8_t { panels, measured_panels, columns, narrow_panels };

/// The forms in which one step's constant weights have been packed. All the contexts of an engine share them.
class PackedWeights {
 public:
  /// Writes a form from the plain weights, or the plain weights from a form.
  using Convert = std::function<void(std::byte* form)>;

  /// `own_source` is the plain weights if nothing else reads them, and is otherwise empty. Its pages are
  /// given back to the system for as long as it could be rebuilt from a form.
  explicit PackedWeights(std::shared_ptr<Arena> arena, std::span<std::byte> own_source = {})
      : arena_(std::move(arena)), own_source_(own_source) {}

  /// The `size` bytes of the form that `key` names, be it a `Form` or a kernel's own description. The first
  /// call for a form packs it. `unpack` is for a form that loses nothing, and is kept.
  template <class Key>
  const std::byte* get(const Key& key, Index size, const Convert& pack, Convert unpack = {}) {
    const std::scoped_lock lock(mutex_);
    for (const auto& [stored, bytes] : forms_) {
      if (const auto* other = std::any_cast<Key>(&stored); other != nullptr && *other == key) return bytes;
    }
    return add(key, size, pack, std::move(unpack));
  }

  /// Makes the plain weights whole, and keeps them so.
  void restore_source();

 private:
  const std::byte* add(std::any key, Index size, const Convert& pack, Convert unpack);
  void rebuild_source();

  std::mutex mutex_;
  std::shared_ptr<Arena> arena_;
  std::span<std::byte> own_source_;
  std::vector<std::pair<std::any, std::byte*>> forms_;
  /// While the source is released: what rebuilds it from the last form.
  Convert unpack_;
};

}  // namespace stoker::kernels
