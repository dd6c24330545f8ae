#pragma once

#include <stoker/context.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "runtime/engine_state.h"
#include "runtime/shapes.h"
#include "runtime/stream_order.h"

namespace stoker::runtime {

/// The memory that one context works in, and where each of the plan's buffers is now.
///
/// What is not fixed grows by halves and never shrinks unasked, so a run soon allocates nothing.
class Workspace {
 public:
  /// Allocates the scratch now, where its size is fixed.
  Workspace(const EngineState& engine, const ContextOptions& options, StreamOrder& order);

  std::span<std::byte* const> addresses() const { return addresses_; }
  std::byte* operator[](std::uint32_t buffer) const { return addresses_[buffer]; }
  std::byte* scratch() const { return scratch_; }
  /// The scratch that these shapes need.
  std::size_t scratch_bytes(const Shapes& shapes) const;

  /// Places the scratch's buffers for new shapes.
  void place_scratch(const Shapes& shapes);
  /// Puts a buffer in memory that is not its own.
  void place(std::uint32_t buffer, std::byte* address) { addresses_[buffer] = address; }
  /// Gives a pooled buffer room for `bytes`, and keeps the first `kept` that it holds.
  void place_pooled(std::uint32_t buffer, std::int64_t bytes, std::int64_t kept, Stream stream);
  /// Aligned memory on the device that stands in for a binding's.
  std::byte* staging(int binding, std::int64_t bytes);
  /// What CPU kernels work in, which holds nothing from one step to the next. The limit leaves out the
  /// first `exempt` bytes.
  std::byte* kernel_memory(std::size_t bytes, std::size_t exempt);

  /// The first `bytes` of a buffer. It is an error if it has fewer.
  std::byte* checked(std::uint32_t buffer, std::int64_t bytes, const Shapes& shapes) const;

  /// Frees all that is not fixed. The scratch must then be placed again.
  void trim();

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    std::size_t bytes = 0;
    /// The part that counts towards the limit.
    std::size_t counted = 0;
  };

  /// Makes a block at least this large. What it held is lost.
  void reserve(Block& block, std::size_t bytes, std::size_t exempt = 0);
  Block allocate(std::size_t bytes, std::size_t old_bytes, std::size_t exempt = 0);
  void release(Block& block);
  void reserve_scratch(std::size_t bytes);
  std::byte* add_state(std::size_t bytes);

  const EngineState& engine_;
  ContextOptions options_;
  StreamOrder& order_;
  bool is_scratch_fixed_;
  std::vector<std::byte*> addresses_;
  std::vector<std::uint32_t> scratch_buffers_;

  std::byte* scratch_;
  std::size_t scratch_bytes_;
  std::size_t counted_bytes_ = 0;
  Block own_scratch_, kernel_memory_;
  std::vector<Block> state_;
  /// By buffer, where the plan has pooled ones.
  std::vector<Block> pooled_;
  /// By binding: its place in the scratch for an asynchronous plan, else a block.
  std::vector<std::size_t> staging_offsets_;
  std::vector<Block> staging_blocks_;
};

}  // namespace stoker::runtime
