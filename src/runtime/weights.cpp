#include "runtime/weights.h"

#include "base/hash.h"

namespace stoker::runtime {

std::shared_ptr<SharedWeight> WeightStore::find(std::span<const std::byte> contents, std::uint64_t use) {
  std::weak_ptr<SharedWeight>& known = weights_[wide_hash_bytes(contents, use)];
  std::shared_ptr<SharedWeight> weight = known.lock();
  if (!weight) known = weight = std::make_shared<SharedWeight>();
  return weight;
}

void WeightStore::forget_unused() {
  std::erase_if(weights_, [](const auto& entry) { return entry.second.expired(); });
}

Weights::Weights(const DeviceHandle& device, std::uint64_t bytes)
    : own_(device.allocate_pages(bytes)), own_bytes_(bytes) {}

Weights::Weights(const DeviceHandle& device, std::vector<plan::Image::Weight>& contents, const Uses& uses,
                 WeightStore& store) {
  store.forget_unused();
  std::vector<plan::Image::Weight> kept;
  std::vector<std::pair<SharedWeight*, std::uint64_t>> added;
  std::uint64_t shift = 0;
  for (const auto& [offset, bytes] : contents) {
    if (bytes.size() >= plan::large_weight_bytes) {
      const auto use = uses.find(offset);
      const std::shared_ptr<SharedWeight> weight =
          store.find(bytes.view(), use == uses.end() ? 0 : use->second);
      // Nothing else holds one that is new.
      const bool is_new = weight.use_count() == 1 && !weight->memory;
      if (is_new) added.emplace_back(weight.get(), offset - shift);
      if (!is_new) shift += bytes.size() / plan::large_weight_alignment * plan::large_weight_alignment;
      shared_.emplace(offset, Shared{weight, shift});
      if (!is_new) continue;
    }
    kept.push_back({offset - shift, bytes});
    own_bytes_ = offset - shift + bytes.size();
  }
  own_ = device.allocate_pages(own_bytes_);
  for (const auto& [weight, offset] : added) weight->memory = {own_, own_.get() + offset};
  contents = std::move(kept);
}

std::byte* Weights::at(std::uint64_t offset) const {
  if (const SharedWeight* weight = shared_at(offset)) return weight->memory.get();
  const auto next = shared_.upper_bound(offset);
  return own_.get() + offset - (next == shared_.begin() ? 0 : std::prev(next)->second.shift);
}

SharedWeight* Weights::shared_at(std::uint64_t offset) const {
  const auto found = shared_.find(offset);
  return found == shared_.end() ? nullptr : found->second.weight.get();
}

}  // namespace stoker::runtime
