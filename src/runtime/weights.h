#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <unordered_map>
#include <vector>

#include "cpu/packed_weights.h"
#include "plan/image.h"
#include "runtime/device_handle.h"

namespace stoker::runtime {

/// A large weight on a device, which several engines may use.
struct SharedWeight {
  std::shared_ptr<std::byte> memory;
  /// On the CPU, the forms that have been made of it.
  std::shared_ptr<kernels::PackedWeights> packed;
};

/// The large weights of some engines on one device, for the next to find. It keeps none alive, and serves one
/// build at a time.
class WeightStore {
 public:
  /// Gives one without memory if there is none yet. Weights are shared only where their `use` is the same.
  std::shared_ptr<SharedWeight> find(std::span<const std::byte> contents, std::uint64_t use);
  void forget_unused();

 private:
  std::map<std::pair<std::uint64_t, std::uint64_t>, std::weak_ptr<SharedWeight>> weights_;
};

/// Where an engine's weights are.
class Weights {
 public:
  /// By a weight's offset. Those that are left out have the use 0.
  using Uses = std::unordered_map<std::uint64_t, std::uint64_t>;

  Weights() = default;
  /// One block, as the plan has them.
  Weights(const DeviceHandle& device, std::uint64_t bytes);
  /// Takes what it can from the store, and adds the rest to it. `contents` is left with what belongs in
  /// `own`.
  Weights(const DeviceHandle& device, std::vector<plan::Image::Weight>& contents, const Uses& uses,
          WeightStore& store);

  /// The memory that is this engine's to fill. It starts on a page.
  std::span<std::byte> own() const { return {own_.get(), own_bytes_}; }
  /// The weight that starts at this offset of the plan's.
  std::byte* at(std::uint64_t offset) const;
  /// Null for one that is not in a store.
  SharedWeight* shared_at(std::uint64_t offset) const;

 private:
  struct Shared {
    std::shared_ptr<SharedWeight> weight;
    /// How much nearer to the start of `own` the weights after it are than their offsets say.
    std::uint64_t shift;
  };

  std::shared_ptr<std::byte> own_;
  std::size_t own_bytes_ = 0;
  std::map<std::uint64_t, Shared> shared_;
};

}  // namespace stoker::runtime
