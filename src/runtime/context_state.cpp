#include "runtime/context_state.h"

#include <algorithm>

#include "plan/access.h"
#include "runtime/messages.h"

namespace stoker::runtime {
namespace {

bool is_aligned(const void* pointer, std::size_t alignment) {
  return (reinterpret_cast<std::uintptr_t>(pointer) & (alignment - 1)) == 0;
}

}  // namespace

ContextState::Use::Use(ContextState& context) : context_(context), scope_(context.device_.enter()) {
  if (context.is_in_use_.exchange(true, std::memory_order_acquire)) {
    fail(ErrorCode::invalid_argument, "two threads are using one context at once: give each its own");
  }
  context.has_waited_ = false;
}

ContextState::Use::~Use() {
  context_.order_.end(context_.has_waited_);
  context_.is_in_use_.store(false, std::memory_order_release);
}

ContextState::ContextState(std::shared_ptr<const EngineState> engine, const ContextOptions& options)
    : engine_(std::move(engine)),
      device_(engine_->device()),
      shapes_(*engine_),
      order_(device_),
      workspace_(*engine_, options, order_),
      interpreter_(std::in_place, *engine_, shapes_, workspace_) {
  for (const Binding& binding : engine_->info().bindings) {
    slots_.push_back({.buffer = plan::binding_at(engine_->plan(), binding.index).buffer()});
    by_address_.push_back(binding.index);
    if (binding.counted_axis && !counts_)
      counts_ = device_.allocate_staging(engine_->info().bindings.size() * sizeof(std::int64_t));
  }
}

ContextState::~ContextState() {
  const auto scope = device_.enter();
  order_.wait();
  interpreter_.reset();
}

Pool& ContextState::pool(Device device) {
  std::shared_ptr<Pool>& pool = device.is_cuda() ? device_pool_ : host_pool_;
  // Enough for the outputs of a few runs.
  const std::size_t idle_limit = 4 * engine_->info().outputs().size() + 4;
  if (!pool) pool = std::make_shared<Pool>(device.is_cuda() ? device_ : DeviceHandle(device), idle_limit);
  return *pool;
}

void ContextState::begin(Stream stream, const char* uncapturable) {
  if (!order_.is_capturing(stream)) return order_.begin(stream);
  if (!engine_->info().is_async)
    uncapturable = "a plan that has a dimension with no stated range, or waits on data,";
  if (uncapturable) fail(ErrorCode::invalid_argument, "{} cannot be captured in a CUDA graph", uncapturable);
}

void ContextState::set_shapes(const InputShapes& shapes) {
  has_results_ = false;
  ++run_number_;
  if (!shapes_.set(shapes)) return;
  try {
    workspace_.place_scratch(shapes_);
  } catch (...) {
    shapes_.forget();
    throw;
  }
  for (const Binding& binding : engine_->info().bindings) {
    slots_[binding.index].bytes = binding.waits_for_size() ? 0 : shapes_.bytes(binding.index);
  }
  may_overlap_ = true;
}

std::byte* ContextState::reach(int binding, const void* pointer) {
  Slot& slot = slots_[binding];
  if (pointer && pointer == slot.checked) return slot.checked_address;
  const Binding& info = engine_->info().bindings[binding];
  slot.checked_address =
      with_context([&] { return binding_text(info); },
                   [&] {
                     if (!pointer) fail(ErrorCode::invalid_argument, "the pointer is null");
                     if (!is_aligned(pointer, size_of(info.type))) {
                       fail(ErrorCode::invalid_argument, "the pointer is not aligned to its {} elements",
                            to_string(info.type));
                     }
                     return device_.reach(pointer);
                   });
  slot.checked = pointer;
  return slot.checked_address;
}

void ContextState::bind(int binding, const void* pointer) {
  // An empty tensor may have any pointer.
  std::byte* address = slots_[binding].bytes == 0 ? workspace_.scratch() : reach(binding, pointer);
  place(binding, address, device_.gpu() && !is_aligned(address, plan::binding_alignment));
}

void ContextState::bind_copied(int binding, const void* pointer) {
  place(binding, static_cast<std::byte*>(const_cast<void*>(pointer)), true);
}

void ContextState::place(int binding, std::byte* address, bool is_staged) {
  Slot& slot = slots_[binding];
  may_overlap_ |= address != slot.address;
  slot.address = address;
  slot.is_staged = is_staged;
  workspace_.place(slot.buffer, is_staged ? workspace_.staging(binding, slot.bytes) : address);
}

void ContextState::check_overlaps() {
  const std::vector<Binding>& bindings = engine_->info().bindings;
  const auto end_of = [&](int binding) { return slots_[binding].address + slots_[binding].bytes; };
  std::ranges::sort(by_address_, {}, [&](int binding) { return slots_[binding].address; });
  // Inputs may overlap each other, so the one that reaches furthest stands for all before it.
  std::optional<int> furthest;
  for (const int binding : by_address_) {
    if (slots_[binding].bytes == 0) continue;
    if (furthest && slots_[binding].address < end_of(*furthest) &&
        !(bindings[binding].is_input && bindings[*furthest].is_input)) {
      fail(ErrorCode::invalid_argument, "the memory of {} overlaps that of {}",
           binding_text(bindings[binding]), binding_text(bindings[*furthest]));
    }
    if (!furthest || end_of(binding) > end_of(*furthest)) furthest = binding;
  }
  may_overlap_ = false;
}

void ContextState::run(Stream stream, std::vector<double>* times) {
  if (may_overlap_) check_overlaps();
  const std::size_t input_count = engine_->info().input_count;
  for (const Slot& input : std::span(slots_).first(input_count)) {
    if (input.is_staged) device_.copy(workspace_[input.buffer], input.address, input.bytes, stream);
  }
  reporting_memory([&] { interpreter_->run(stream, times); });
  for (const Slot& output : std::span(slots_).subspan(input_count)) {
    if (output.is_staged) device_.copy(output.address, workspace_[output.buffer], output.bytes, stream);
  }
  for (const Binding& output : counts_ ? engine_->info().outputs() : std::span<const Binding>()) {
    if (output.counted_axis)
      copy_count(output.index, counts_.get() + output.index * sizeof(std::int64_t), stream);
  }
  has_results_ = true;
}

void ContextState::copy_count(int binding, void* to, Stream stream) {
  const std::uint32_t buffer = plan::binding_at(engine_->plan(), binding).count()->buffer();
  device_.copy(to, workspace_.checked(buffer, sizeof(std::int64_t), shapes_), sizeof(std::int64_t), stream);
}

Shape ContextState::result_shape(int binding) {
  Shape shape = shapes_.shape(binding);
  if (const std::optional<int> axis = engine_->info().bindings[binding].counted_axis) {
    order_.wait();
    shape[*axis] = std::clamp<std::int64_t>(reinterpret_cast<const std::int64_t*>(counts_.get())[binding], 0,
                                            shape[*axis]);
  }
  return shape;
}

void ContextState::copy_result(int binding, void* to, std::int64_t room, Stream stream) {
  const std::int64_t bytes = shapes_.bytes(binding);
  if (bytes > room) {
    fail(ErrorCode::invalid_argument, "{} has the shape {} and needs {} bytes, but its buffer has {}",
         binding_text(engine_->info().bindings[binding]), shape_text(shapes_.shape(binding)), bytes, room);
  }
  device_.copy(to, workspace_.checked(slots_[binding].buffer, bytes, shapes_), bytes, stream);
}

void ContextState::wait(Stream stream) {
  device_.wait(stream);
  has_waited_ = true;
  if (device_.gpu()) check();
}

void ContextState::prepare() {
  reporting_memory([&] { interpreter_->prepare(); });
}

void ContextState::trim() {
  order_.wait();
  workspace_.trim();
  shapes_.forget();
  if (device_pool_) device_pool_->trim();
  if (host_pool_) host_pool_->trim();
}

}  // namespace stoker::runtime
