#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

namespace stoker {

/// Immutable bytes that share their owner: an allocation, or a mapped file. They may have any alignment.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::span<const std::byte> view)
      : owner_(std::move(owner)), view_(view) {}

  /// Allocates `size` bytes and lets `fill` write them, given a `std::span<std::byte>`.
  template <class Fill>
  static Bytes make(std::size_t size, Fill&& fill) {
    const std::shared_ptr<std::byte[]> storage(new std::byte[size]);
    fill(std::span(storage.get(), size));
    return {storage, {storage.get(), size}};
  }

  static Bytes copy_of(std::span<const std::byte> source) {
    return make(source.size(), [&](std::span<std::byte> to) {
      if (!to.empty()) std::memcpy(to.data(), source.data(), to.size());
    });
  }

  const std::byte* data() const { return view_.data(); }
  std::size_t size() const { return view_.size(); }
  std::span<const std::byte> view() const { return view_; }
  Bytes part(std::size_t offset, std::size_t size) const { return {owner_, view_.subspan(offset, size)}; }

 private:
  std::shared_ptr<const void> owner_;
  std::span<const std::byte> view_;
};

}  // namespace stoker
