#include "runtime/engine_state.h"

#include <algorithm>

#include "base/error.h"
#include "cuda/handles.h"
#include "plan/access.h"
#include "plan/describe.h"
#include "plan/validate.h"

namespace stoker::runtime {

EngineState::EngineState(plan::Image image)
    : image_(std::move(image)),
      plan_(plan::validate(image_.description.view(), image_.code.size())),
      program_(plan_),
      info_(plan::describe(plan_, program_)) {
  for (const Binding& binding : info_.bindings) binding_indices_.emplace(binding.name, binding.index);
  for (const plan::Action* action : plan::items(plan_.actions())) {
    const plan::Check* check = action->command_as_Check();
    if (check && program_.known(check->condition()) != plan::Known::during_run) {
      shape_checks_.push_back(check);
    } else {
      actions_.push_back(action);
    }
  }
}

EngineState::~EngineState() {
  if (!device_) return;
  const auto scope = device_->enter();
  backend_.reset();
}

std::span<std::byte> EngineState::place(Device device, WeightStore* store) {
  if (device.is_cuda() != (plan_.architecture() != 0)) {
    fail(ErrorCode::invalid_argument,
         "the plan was built for {}, and cannot run on {}: rebuild it with --device {}", info_.target,
         to_string(device), to_string(device));
  }
  const DeviceHandle& handle = device_.emplace(device);
  if (const auto& gpu = handle.gpu(); gpu && gpu->architecture() != plan_.architecture()) {
    fail(ErrorCode::invalid_plan,
         "the plan was built for another GPU, {}, and {} is {} (sm_{}): rebuild it here", info_.target,
         to_string(device), gpu->name(), gpu->architecture());
  }
  weights_ =
      store ? Weights(handle, image_.weights, handle.gpu() ? Weights::Uses() : cpu_weight_uses(plan_), *store)
            : Weights(handle, info_.weight_bytes);
  return weights_.own();
}

void EngineState::start(int threads) {
  image_.weights.clear();
  const auto scope = device().enter();
  backend_ = device().gpu() ? make_cuda_backend(plan_, image_.code.view(), device().gpu())
                            : make_cpu_backend(plan_, weights_,
                                               threads != 0 ? threads : static_cast<int>(plan_.threads()));
}

std::optional<int> EngineState::find_binding(std::string_view name) const {
  const auto found = binding_indices_.find(name);
  return found == binding_indices_.end() ? std::nullopt : std::optional(found->second);
}

const DeviceHandle& EngineState::device() const {
  if (!device_) {
    fail(ErrorCode::invalid_argument,
         "this engine was built for {} without a device: save it, and load it there", info_.target);
  }
  return *device_;
}

void EngineState::gather_weights(std::uint64_t offset, std::span<std::byte> chunk) const {
  using Weight = plan::Image::Weight;
  const std::uint64_t end = offset + chunk.size();
  const auto is_before = [&](const Weight& weight) { return weight.offset + weight.bytes.size() <= offset; };
  std::uint64_t done = offset;
  for (auto weight = std::ranges::partition_point(image_.weights, is_before);
       weight != image_.weights.end() && weight->offset < end; ++weight) {
    const std::uint64_t start = std::max(weight->offset, done);
    const std::uint64_t stop = std::min(weight->offset + weight->bytes.size(), end);
    std::ranges::fill(chunk.subspan(done - offset, start - done), std::byte{});
    std::copy_n(weight->bytes.data() + (start - weight->offset), stop - start,
                chunk.data() + (start - offset));
    done = stop;
  }
  std::ranges::fill(chunk.subspan(done - offset), std::byte{});
}

std::uint64_t EngineState::file_bytes() const {
  return plan::file_bytes(image_.description.size(), image_.code.size(), info_.weight_bytes);
}

void EngineState::write(const ByteSink& sink) const {
  const auto write_with = [&](const plan::WeightSource& weights) {
    plan::write_plan(image_.description, image_.code, info_.weight_bytes, weights, sink);
  };
  if (!can_run()) return write_with(std::bind_front(&EngineState::gather_weights, this));

  const auto scope = device().enter();
  backend_->restore_weights();
  const gpu::UniqueStream stream = device().gpu() ? gpu::create_stream() : nullptr;
  write_with([&](std::uint64_t offset, std::span<std::byte> chunk) {
    device().copy(chunk.data(), &weights_.own()[offset], chunk.size(), stream.get());
    device().wait(stream.get());
  });
}

}  // namespace stoker::runtime
