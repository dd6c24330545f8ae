#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device_handle.h"

namespace stoker::runtime {

/// Memory for the outputs of one context, which comes back when its holders let go. Since the context's runs
/// happen in order, a later one may take it while an earlier one is still queued. Thread-safe.
class Pool : public std::enable_shared_from_this<Pool> {
 public:
  /// Beyond `idle_limit` blocks that nobody holds, the oldest are freed. So is one that has long gone unused.
  Pool(DeviceHandle device, std::size_t idle_limit);

  /// The result may outlive the pool.
  std::shared_ptr<std::byte> take(std::size_t bytes);
  void trim();

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    std::size_t bytes;
    /// The value of `returns_` when it came back.
    std::size_t returned = 0;
  };

  Block find_or_allocate(std::size_t bytes);
  void give_back(Block block);

  DeviceHandle device_;
  std::size_t idle_limit_;
  std::mutex mutex_;
  std::size_t returns_ = 0;
  /// Oldest first.
  std::vector<Block> idle_;
};

}  // namespace stoker::runtime
