#include "runtime/pool.h"

#include <algorithm>
#include <bit>

#include "plan/image.h"

namespace stoker::runtime {
namespace {

/// How often a pool could turn over while a block lies idle. It comes to a few hundred runs.
constexpr std::size_t patience = 64;

/// There are four sizes to each doubling, so that outputs whose sizes vary still find blocks.
std::size_t block_size(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 4, plan::buffer_alignment);
  return (bytes + step - 1) / step * step;
}

}  // namespace

Pool::Pool(DeviceHandle device, std::size_t idle_limit)
    : device_(std::move(device)), idle_limit_(idle_limit) {
  // `give_back` runs in destructors, and must not allocate.
  idle_.reserve(idle_limit + 1);
}

std::shared_ptr<std::byte> Pool::take(std::size_t bytes) {
  Block block = find_or_allocate(block_size(bytes));
  std::byte* address = block.memory.get();
  return {address, [pool = weak_from_this(), block = std::move(block)](std::byte*) mutable {
            if (const std::shared_ptr<Pool> alive = pool.lock()) alive->give_back(std::move(block));
          }};
}

Pool::Block Pool::find_or_allocate(std::size_t bytes) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(idle_.rbegin(), idle_.rend(), [&](const Block& block) {
      return block.bytes >= bytes && block.bytes / 4 <= bytes;
    });
    if (found != idle_.rend()) {
      Block block = std::move(*found);
      idle_.erase(std::next(found).base());
      return block;
    }
  }
  return {device_.allocate(bytes), bytes};
}

void Pool::give_back(Block block) {
  const std::lock_guard lock(mutex_);
  block.returned = ++returns_;
  idle_.push_back(std::move(block));
  if (idle_.size() > idle_limit_ || returns_ - idle_.front().returned > patience * idle_limit_)
    idle_.erase(idle_.begin());
}

void Pool::trim() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
}

}  // namespace stoker::runtime
