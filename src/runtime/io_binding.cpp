#include <stoker/io_binding.h>

#include <algorithm>
#include <utility>

#include "runtime/context_state.h"
#include "runtime/messages.h"

namespace stoker {

using runtime::binding_text;
using runtime::ContextState;
using runtime::shape_text;

class IoBinding::State {
 public:
  explicit State(std::shared_ptr<ContextState> context)
      : context_(std::move(context)),
        info_(context_->engine()->info()),
        device_(context_->engine()->device().device()),
        slots_(info_.bindings.size(), {.device = device_}),
        input_shapes_(info_.input_count) {}

  const PlanInfo& info() const { return info_; }

  const Binding& find(std::string_view name, bool is_input) const {
    const std::span<const Binding> candidates = is_input ? info_.inputs() : info_.outputs();
    const std::optional<int> index = context_->engine()->find_binding(name);
    if (index && info_.bindings[*index].is_input == is_input) return info_.bindings[*index];
    // An output may have an input's name.
    const auto found = std::ranges::find(candidates, name, &Binding::name);
    if (found != candidates.end()) return *found;
    fail(ErrorCode::invalid_argument, "there is no {0} \"{1}\": the {0}s are {2}",
         is_input ? "input" : "output", name, runtime::names_text(candidates));
  }

  void bind(const Binding& binding, Tensor tensor) {
    if (tensor.type() != binding.type) {
      fail(ErrorCode::invalid_argument, "{} must be {}, not {}", binding_text(binding),
           to_string(binding.type), to_string(tensor.type()));
    }
    if (!tensor.is_contiguous() && (tensor.device().is_cuda() || binding.is_sized_by_data)) {
      fail(ErrorCode::invalid_argument, "{}: the tensor has the strides {}, and must be contiguous",
           binding_text(binding), shape_text(tensor.strides()));
    }
    if (binding.is_input) input_shapes_[binding.index] = tensor.shape();
    Slot& slot = slots_[binding.index];
    slot.route = route_for(tensor);
    slot.bound = std::move(tensor);
    has_outputs_ &= binding.is_input;
  }

  void allocate_on(const Binding& output, Device device) {
    // Opening a GPU that is missing is an error, which belongs here and not in the run.
    if (device.is_cuda() && device != device_) runtime::DeviceHandle{device};
    slots_[output.index] = {.device = device, .count = slots_[output.index].count};
    has_outputs_ = false;
  }

  void bind_count(const Binding& output, Tensor count) {
    if (!output.counted_axis)
      fail(ErrorCode::invalid_argument, "{} has no size that is counted on the device", binding_text(output));
    if (count.type() != DataType::int64 || count.elements() != 1 || count.device() != device_) {
      fail(ErrorCode::invalid_argument, "the count of {} must be one int64 on {}", binding_text(output),
           to_string(device_));
    }
    slots_[output.index].count = std::move(count);
  }

  void clear(std::span<const Binding> bindings) {
    for (const Binding& binding : bindings) {
      slots_[binding.index] = {.device = device_};
      has_outputs_ &= binding.is_input;
    }
  }

  void run(Stream stream, bool waits, std::vector<double>* times = nullptr) {
    const ContextState::Use use(*context_);
    has_outputs_ = false;
    for (const Binding& input : info_.inputs()) {
      if (!slots_[input.index].bound)
        fail(ErrorCode::invalid_argument, "{} is not bound", binding_text(input));
    }
    context_->begin(stream, uncapturable(waits));
    context_->set_shapes(input_shapes_);
    for (const Binding& input : info_.inputs()) attach_input(input, stream);
    for (const Binding& output : info_.outputs()) {
      if (output.counted_axis) attach_counted(output);
      if (!output.is_sized_by_data) attach_output(output);
    }
    context_->run(stream, times);
    for (const Binding& output : info_.outputs()) deliver(output, stream);
    run_number_ = context_->run_number();
    if (waits) {
      context_->wait(stream);
      cut_to_counts();
    }
    has_outputs_ = true;
  }

  NamedTensors outputs() {
    if (!has_outputs_)
      fail(ErrorCode::invalid_argument, "there are no outputs: no run has ended well since they were bound");
    if (std::ranges::any_of(slots_, [](const Slot& slot) { return slot.uncut.has_value(); })) {
      const ContextState::Use use(*context_);
      cut_to_counts();
    }
    NamedTensors outputs;
    outputs.reserve(info_.outputs().size());
    for (const Binding& output : info_.outputs())
      outputs.emplace_back(output.name, destination(slots_[output.index]));
    return outputs;
  }

 private:
  /// How a tensor's elements get to or from the engine.
  enum class Route : std::uint8_t {
    direct,
    copied,   ///< By one copy on the stream, between the host and the engine's GPU.
    relayed,  ///< Through a dense tensor on the host, with a wait.
  };

  struct Slot {
    std::optional<Tensor> bound;
    /// Where an output that is not bound is allocated.
    Device device;
    Route route = Route::direct;
    /// What the latest run allocated for an output, or the part of its bound tensor that the run filled.
    std::optional<Tensor> made;
    std::optional<Tensor> relay;
    /// For a counted output: where the caller wants the count, and all its rows until the count is known.
    std::optional<Tensor> count, uncut;
  };

  static Tensor start_of(const Tensor& tensor, Shape shape) {
    return Tensor::borrow(tensor.data(), tensor.type(), std::move(shape), tensor.device(), {},
                          std::make_shared<Tensor>(tensor));
  }

  bool takes_all_rows(const Binding& output) const {
    const Slot& slot = slots_[output.index];
    if (!slot.bound) return slot.device == device_;
    return slot.route == Route::direct && slot.bound->bytes() >= context_->shapes().bytes(output.index);
  }

  void attach_counted(const Binding& output) {
    Slot& slot = slots_[output.index];
    slot.made.reset();
    slot.uncut = slot.bound && takes_all_rows(output) ? *slot.bound : allocate(output, device_);
    attach(output, *slot.uncut);
  }

  // Where the destination cannot take all the rows, the run waits to learn how many it must.
  void deliver_counted(const Binding& output, Stream stream) {
    Slot& slot = slots_[output.index];
    if (slot.count) context_->copy_count(output.index, slot.count->data(), stream);
    if (takes_all_rows(output)) return;
    if (context_->is_capturing(stream))
      fail(ErrorCode::invalid_argument, "{} needs room for all its rows to be captured",
           binding_text(output));
    const Tensor rows = start_of(*std::exchange(slot.uncut, {}), context_->result_shape(output.index));
    if (slot.bound && slot.bound->bytes() < rows.bytes()) {
      fail(ErrorCode::invalid_argument, "{} has the shape {} and needs {} bytes, but its buffer has {}",
           binding_text(output), shape_text(rows.shape()), rows.bytes(), slot.bound->bytes());
    }
    slot.made =
        slot.bound ? start_of(*slot.bound, rows.shape()) : Tensor(output.type, rows.shape(), slot.device);
    slot.made->copy_from(rows, stream);
  }

  void cut_to_counts() {
    for (const Binding& output : info_.outputs()) {
      Slot& slot = slots_[output.index];
      if (!slot.uncut) continue;
      if (run_number_ != context_->run_number()) {
        fail(ErrorCode::invalid_argument, "the count of {} is lost: its context has been used again",
             binding_text(output));
      }
      slot.made = start_of(*std::exchange(slot.uncut, {}), context_->result_shape(output.index));
    }
  }

  static const Tensor& destination(const Slot& slot) { return slot.made ? *slot.made : *slot.bound; }

  Route route_for(const Tensor& tensor) const {
    const bool is_aligned = reinterpret_cast<std::uintptr_t>(tensor.data()) % size_of(tensor.type()) == 0;
    if (!tensor.is_contiguous()) return Route::relayed;
    if (tensor.device() == device_ && is_aligned) return Route::direct;
    return device_.is_cuda() && !tensor.device().is_cuda() ? Route::copied : Route::relayed;
  }

  const char* uncapturable(bool waits) const {
    if (waits) return "a run that waits";
    const auto is_direct = [](const Slot& slot) { return slot.bound && slot.route == Route::direct; };
    return std::ranges::all_of(slots_, is_direct) ? nullptr : "a binding that copies or allocates tensors";
  }

  void attach(const Binding& binding, const Tensor& tensor) {
    if (tensor.device() == device_) return context_->bind(binding.index, tensor.data());
    context_->bind_copied(binding.index, tensor.data());
  }

  void attach_input(const Binding& input, Stream stream) {
    Slot& slot = slots_[input.index];
    if (slot.route != Route::relayed) return attach(input, *slot.bound);
    // The stream is of no use to a tensor on another GPU.
    const bool is_on_other_gpu = device_.is_cuda() && slot.bound->device() != device_;
    slot.relay = slot.bound->to(cpu(), is_on_other_gpu ? nullptr : stream);
    attach(input, *slot.relay);
  }

  void attach_output(const Binding& output) {
    Slot& slot = slots_[output.index];
    if (slot.bound && !context_->shapes().has_shape(output.index, slot.bound->shape())) {
      fail(ErrorCode::invalid_argument, "{} has the shape {}, and its tensor has {}", binding_text(output),
           shape_text(context_->shapes().shape(output.index)), shape_text(slot.bound->shape()));
    }
    attach(output, make_room(output));
  }

  /// Gives the tensor that the engine writes an output to, once its shape is known.
  const Tensor& make_room(const Binding& output) {
    Slot& slot = slots_[output.index];
    slot.made.reset();
    slot.relay.reset();
    if (!slot.bound) {
      slot.route = route_for(slot.made.emplace(allocate(output, slot.device)));
    } else if (output.is_sized_by_data) {
      slot.made = start_of(*slot.bound, context_->shapes().shape(output.index));
    }
    return slot.route == Route::relayed ? slot.relay.emplace(allocate(output, cpu())) : destination(slot);
  }

  Tensor allocate(const Binding& output, Device device) const {
    Shape shape = context_->shapes().shape(output.index);
    const std::int64_t bytes = context_->shapes().bytes(output.index);
    if (bytes < 0 || (device.is_cuda() && device != device_)) return {output.type, std::move(shape), device};
    const std::shared_ptr<std::byte> memory = context_->pool(device).take(bytes);
    return Tensor::borrow(memory.get(), output.type, std::move(shape), device, {}, memory);
  }

  void deliver(const Binding& output, Stream stream) {
    if (output.counted_axis) return deliver_counted(output, stream);
    Slot& slot = slots_[output.index];
    if (output.is_sized_by_data) {
      const std::int64_t room = slot.bound ? static_cast<std::int64_t>(slot.bound->bytes()) : unbounded;
      const Tensor& target = make_room(output);
      const bool is_direct = slot.route == Route::direct && target.elements() > 0;
      context_->copy_result(output.index,
                            is_direct ? context_->reach(output.index, target.data()) : target.data(), room,
                            stream);
    }
    if (slot.route != Route::relayed) return;
    context_->engine()->device().wait(stream);
    destination(slot).copy_from(*slot.relay, device_.is_cuda() ? nullptr : stream);
  }

  std::shared_ptr<ContextState> context_;
  const PlanInfo& info_;
  Device device_;
  std::vector<Slot> slots_;
  std::vector<Shape> input_shapes_;
  std::uint64_t run_number_ = 0;
  bool has_outputs_ = false;
};

IoBinding::IoBinding(Context& context) : state_(std::make_unique<State>(context.state())) {}
IoBinding::~IoBinding() = default;
IoBinding::IoBinding(IoBinding&&) noexcept = default;
IoBinding& IoBinding::operator=(IoBinding&&) noexcept = default;

IoBinding::State& IoBinding::state() const { return *runtime::require_state(state_, "binding"); }

void IoBinding::bind_input(std::string_view name, Tensor tensor) {
  state().bind(state().find(name, true), std::move(tensor));
}

void IoBinding::bind_output(std::string_view name, Tensor tensor) {
  state().bind(state().find(name, false), std::move(tensor));
}

void IoBinding::bind_output(std::string_view name, Device device) {
  state().allocate_on(state().find(name, false), device);
}

void IoBinding::bind_count(std::string_view name, Tensor count) {
  state().bind_count(state().find(name, false), std::move(count));
}

void IoBinding::clear_inputs() { state().clear(state().info().inputs()); }

void IoBinding::clear_outputs() { state().clear(state().info().outputs()); }

void IoBinding::run_async(Stream stream) { state().run(stream, false); }

void IoBinding::run(Stream stream) { state().run(stream, true); }

std::vector<double> IoBinding::profile(Stream stream) {
  std::vector<double> times(state().info().steps.size());
  state().run(stream, true, &times);
  return times;
}

NamedTensors IoBinding::outputs() const { return state().outputs(); }

}  // namespace stoker
