#include "compile/specialization.h"

#include <algorithm>

namespace stoker::compile {
namespace {

bool holds(const Tensor& tensor, const Bytes& value, Stream stream) {
  const Tensor host = tensor.to(cpu(), stream);
  return std::ranges::equal(std::span(static_cast<const std::byte*>(host.data()), host.bytes()),
                            value.view());
}

}  // namespace

Specialization::Specialization(Engine engine, std::span<const Argument> arguments)
    : engine_(std::move(engine)) {
  for (const Argument& argument : arguments) {
    const Tensor& tensor = argument.tensor;
    const std::optional<Binding> input = engine_.binding(argument.name);
    parameters_.push_back(input && input->is_input
                              ? Parameter{argument.name, tensor.type(), input->dims}
                              : Parameter{argument.name, tensor.type(), tensor.shape(), bytes_of(tensor)});
  }
  std::ranges::sort(parameters_, {}, &Parameter::name);
}

const Specialization::Parameter* Specialization::find(std::string_view name) const {
  const auto found = std::ranges::lower_bound(parameters_, name, {}, &Parameter::name);
  return found != parameters_.end() && found->name == name ? &*found : nullptr;
}

bool Specialization::is_of_kind(const NamedTensors& inputs, Stream stream) const {
  return inputs.size() == parameters_.size() && std::ranges::all_of(inputs, [&](const auto& input) {
           const auto& [name, tensor] = input;
           const Parameter* parameter = find(name);
           return parameter && parameter->type == tensor.type() &&
                  parameter->dims.size() == tensor.shape().size() &&
                  (!parameter->value ||
                   (parameter->dims == tensor.shape() && holds(tensor, *parameter->value, stream)));
         });
}

bool Specialization::fits(const NamedTensors& inputs) const {
  return std::ranges::all_of(inputs, [&](const auto& input) {
    return std::ranges::equal(
        find(input.first)->dims, input.second.shape(),
        [](std::int64_t dim, std::int64_t size) { return dim == dynamic || dim == size; });
  });
}

void Specialization::mark_varying(std::span<Argument> arguments) const {
  for (Argument& argument : arguments) {
    const Shape& dims = find(argument.name)->dims;
    std::vector<int>& axes = argument.varying_axes;
    for (int axis = 0; axis < dims.size(); ++axis) {
      if (dims[axis] != argument.tensor.shape()[axis] && std::ranges::count(axes, axis) == 0)
        axes.push_back(axis);
    }
  }
}

IoBinding Specialization::take_binding() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    Context context = engine_.create_context();
    return IoBinding(context);
  }
  IoBinding binding = std::move(idle_.back());
  idle_.pop_back();
  return binding;
}

NamedTensors Specialization::run(const NamedTensors& inputs, Stream stream) {
  IoBinding binding = take_binding();
  // An idle binding holds none of the caller's tensors.
  const auto give_back = [&] {
    binding.clear_inputs();
    binding.clear_outputs();
    const std::lock_guard lock(mutex_);
    idle_.push_back(std::move(binding));
  };
  NamedTensors outputs;
  try {
    bool is_on_host = true;
    for (const auto& [name, tensor] : inputs) {
      if (!find(name)->value) binding.bind_input(name, tensor);
      is_on_host &= tensor.device() != engine_.device();
    }
    if (is_on_host) {
      for (const Binding& output : engine_.outputs()) binding.bind_output(output.name, cpu());
    }
    binding.run(stream);
    outputs = binding.outputs();
  } catch (...) {
    give_back();
    throw;
  }
  give_back();
  return outputs;
}

}  // namespace stoker::compile
