#include "cpu/packed_weights.h"

namespace stoker::kernels {

const std::byte* PackedWeights::add(std::any key, Index size, const Convert& pack, Convert unpack) {
  rebuild_source();
  std::byte* bytes = arena_->allocate(size);
  pack(bytes);
  forms_.emplace_back(std::move(key), bytes);
  if (unpack && !own_source_.empty()) {
    unpack_ = std::move(unpack);
    release_pages(own_source_);
  }
  return bytes;
}

void PackedWeights::rebuild_source() {
  if (unpack_) std::exchange(unpack_, nullptr)(forms_.back().second);
}

void PackedWeights::restore_source() {
  const std::scoped_lock lock(mutex_);
  rebuild_source();
  own_source_ = {};
}

}  // namespace stoker::kernels
