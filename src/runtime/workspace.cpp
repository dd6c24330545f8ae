#include "runtime/workspace.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/handles.h"
#include "plan/access.h"
#include "plan/describe.h"

namespace stoker::runtime {
namespace {

using plan::Storage;

void check_scratch(const void* scratch, const DeviceHandle& device) {
  if (reinterpret_cast<std::uintptr_t>(scratch) % plan::buffer_alignment != 0) {
    fail(ErrorCode::invalid_argument, "the scratch must be aligned to {} bytes", plan::buffer_alignment);
  }
  with_context([] { return "the scratch"; }, [&] { device.reach(scratch); });
}

}  // namespace

Workspace::Workspace(const EngineState& engine, const ContextOptions& options, StreamOrder& order)
    : engine_(engine),
      options_(options),
      order_(order),
      is_scratch_fixed_(engine.program().known(engine.plan().scratch_bytes()) == plan::Known::always),
      scratch_(static_cast<std::byte*>(options.scratch)),
      scratch_bytes_(options.scratch ? options.scratch_bytes : 0) {
  const std::vector<std::int64_t>& values = engine.program().optimum_values();
  const auto& buffers = plan::items(engine.plan().buffers());
  addresses_.resize(buffers.size());
  for (std::uint32_t index = 0; index < buffers.size(); ++index) {
    const Storage storage = buffers[index]->storage();
    if (storage == Storage::weight) addresses_[index] = engine.weights().at(values[buffers[index]->offset()]);
    if (storage == Storage::scratch) scratch_buffers_.push_back(index);
    if (storage == Storage::pooled) pooled_.resize(buffers.size());
    if (storage == Storage::state) addresses_[index] = add_state(values[buffers[index]->bytes()]);
  }

  if (scratch_) check_scratch(scratch_, engine.device());
  if (is_scratch_fixed_) reserve_scratch(engine.info().scratch_bytes);

  std::size_t offset = plan::aligned_bytes(values[engine.plan().scratch_bytes()]);
  for (const Binding& binding : engine.info().bindings) {
    staging_offsets_.push_back(std::exchange(offset, offset + plan::staging_bytes(engine.info(), binding)));
  }
}

std::byte* Workspace::add_state(std::size_t bytes) {
  std::byte* memory = state_.emplace_back(allocate(bytes, 0)).memory.get();
  const std::vector<std::byte> zeros(bytes);
  const DeviceHandle& device = engine_.device();
  const gpu::UniqueStream stream = device.gpu() ? gpu::create_stream() : nullptr;
  device.copy(memory, zeros.data(), bytes, stream.get());
  device.wait(stream.get());
  return memory;
}

std::size_t Workspace::scratch_bytes(const Shapes& shapes) const {
  return is_scratch_fixed_ ? engine_.info().scratch_bytes : shapes.scratch_bytes();
}

void Workspace::place_scratch(const Shapes& shapes) {
  reserve_scratch(scratch_bytes(shapes));
  for (const std::uint32_t buffer : scratch_buffers_) {
    const std::uint64_t offset = shapes[engine_.plan().buffers()->Get(buffer)->offset()];
    if (offset > scratch_bytes_)
      fail(ErrorCode::invalid_plan, "the plan is malformed: a buffer lies outside the scratch");
    addresses_[buffer] = scratch_ + offset;
  }
}

void Workspace::reserve_scratch(std::size_t bytes) {
  if (!options_.scratch) {
    reserve(own_scratch_, bytes);
    scratch_ = own_scratch_.memory.get();
    scratch_bytes_ = own_scratch_.bytes;
  } else if (bytes > scratch_bytes_) {
    fail(ErrorCode::invalid_argument, "the scratch has {} bytes, and needs {}", scratch_bytes_, bytes);
  }
}

void Workspace::place_pooled(std::uint32_t buffer, std::int64_t bytes, std::int64_t kept, Stream stream) {
  if (bytes < 0) fail(ErrorCode::run_failed, "a tensor's size has become negative");
  Block& block = pooled_[buffer];
  addresses_[buffer] = nullptr;
  if (kept > 0 && bytes > block.bytes) {
    Block larger = allocate(bytes, block.bytes);
    engine_.device().copy(larger.memory.get(), block.memory.get(), std::min<std::size_t>(kept, block.bytes),
                          stream);
    std::swap(block, larger);
    release(larger);
  } else {
    reserve(block, bytes);
  }
  addresses_[buffer] = block.memory.get();
}

std::byte* Workspace::staging(int binding, std::int64_t bytes) {
  if (engine_.info().is_async) return scratch_ + staging_offsets_[binding];
  staging_blocks_.resize(staging_offsets_.size());
  reserve(staging_blocks_[binding], bytes);
  return staging_blocks_[binding].memory.get();
}

std::byte* Workspace::kernel_memory(std::size_t bytes, std::size_t exempt) {
  reserve(kernel_memory_, bytes, exempt);
  return kernel_memory_.memory.get();
}

std::byte* Workspace::checked(std::uint32_t buffer, std::int64_t bytes, const Shapes& shapes) const {
  const plan::Buffer& stored = *engine_.plan().buffers()->Get(buffer);
  std::size_t room = shapes[stored.bytes()];
  if (stored.storage() == Storage::scratch) room = scratch_bytes_ - shapes[stored.offset()];
  if (stored.storage() == Storage::pooled) room = addresses_[buffer] ? pooled_[buffer].bytes : 0;
  if (bytes < 0 || bytes > room)
    fail(ErrorCode::invalid_plan, "the plan is malformed: a copy overruns a buffer");
  return addresses_[buffer];
}

void Workspace::trim() {
  if (!is_scratch_fixed_) release(own_scratch_);
  release(kernel_memory_);
  for (Block& block : staging_blocks_) release(block);
  for (std::size_t buffer = 0; buffer < pooled_.size(); ++buffer) {
    if (engine_.plan().buffers()->Get(buffer)->storage() == Storage::pooled) addresses_[buffer] = nullptr;
    release(pooled_[buffer]);
  }
}

void Workspace::reserve(Block& block, std::size_t bytes, std::size_t exempt) {
  if (block.memory && bytes <= block.bytes) return;
  const std::size_t old_bytes = block.bytes;
  release(block);
  block = allocate(bytes, old_bytes, exempt);
}

Workspace::Block Workspace::allocate(std::size_t bytes, std::size_t old_bytes, std::size_t exempt) {
  const std::size_t room = options_.memory_limit.value_or(unbounded) - counted_bytes_;
  const std::size_t counted = bytes - std::min(bytes, exempt);
  if (counted > room) {
    fail(ErrorCode::out_of_memory, "the context needs {} more bytes, and its limit leaves {}", counted, room);
  }
  // What is taken in reserve must not be what a limit later lacks.
  if (!options_.memory_limit) bytes = std::max(bytes, old_bytes + old_bytes / 2);
  Block block{engine_.device().allocate(bytes), bytes, counted};
  counted_bytes_ += counted;
  return block;
}

void Workspace::release(Block& block) {
  if (!block.memory) return;
  order_.wait();
  counted_bytes_ -= block.counted;
  block = {};
}

}  // namespace stoker::runtime
