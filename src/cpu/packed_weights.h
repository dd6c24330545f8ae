#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>

#include "cpu/layout.h"
#include "cpu/memory.h"

namespace stoker::kernels {

enum class Form : std::uint8_t { panels, winograd_2, winograd_4 };

/// The forms in which one step's constant weights have been packed. All the contexts of an engine share them.
class PackedWeights {
 public:
  /// The `size` bytes of one form. The first call for a form has `pack` write them.
  const std::byte* get(Form key, Index size, const std::function<void(std::byte*)>& pack) {
    const std::scoped_lock lock(mutex_);
    AlignedBytes& form = forms_[key];
    if (!form) {
      AlignedBytes bytes = allocate(size);
      pack(bytes.get());
      form = std::move(bytes);
    }
    return form.get();
  }

 private:
  std::mutex mutex_;
  std::map<Form, AlignedBytes> forms_;
};

}  // namespace stoker::kernels
