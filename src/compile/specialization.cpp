#include "compile/specialization.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>
#include <utility>

#include "compile/build.h"
#include "ir/builder.h"

namespace stoker::compile {
namespace {

// By their bits, since a NaN must match itself, and -0 must not match 0.
bool is_same(const Value& known, const Value& given, Stream stream) {
  if (known.kind() == Value::Kind::real)
    return std::bit_cast<std::uint64_t>(known.as_double()) == std::bit_cast<std::uint64_t>(given.as_double());
  if (!known.is_tensor()) return known == given;
  const Tensor& tensor = known.as_tensor();
  return tensor.shape() == given.as_tensor().shape() &&
         (tensor.bytes() == 0 ||
          std::memcmp(tensor.data(), given.as_tensor().to(cpu(), stream).data(), tensor.bytes()) == 0);
}

bool allows(const Shape& dims, const Shape& shape) {
  return std::ranges::equal(
      dims, shape, [](std::int64_t dim, std::int64_t size) { return dim == dynamic || dim == size; });
}

// Inputs that share a symbol must be checked for their agreement.
bool has_checks(const ir::Graph& graph) {
  std::set<int> symbols;
  for (const ir::Port& input : graph.inputs()) {
    for (const Dim& dim : input.edge->shape) {
      if (dim.symbol() && !symbols.insert(dim.symbol()->id).second) return true;
    }
  }
  return std::ranges::any_of(graph.nodes(), &ir::Node::is_for_host);
}

}  // namespace

Specialization::Specialization(Program program, std::string form, std::span<const Leaf> leaves,
                               const BuildOptions& options, runtime::WeightStore& weights)
    : program_(std::move(program)), form_(std::move(form)) {
  const std::shared_ptr<ir::Graph> graph = std::exchange(program_.graph, {});
  if (graph->outputs().empty() && has_checks(*graph)) {
    graph->add_output("nothing", constant(*graph, {DataType::boolean, {0}}, {}));
    program_.state_outputs = 1;
  }
  if (!graph->outputs().empty()) engine_ = build_graph(*graph, options, &weights);
  for (const Leaf& leaf : leaves) {
    const std::optional<Binding> input = engine_ ? engine_->binding(leaf.name) : std::nullopt;
    if (input && input->is_input) {
      parameters_.push_back({leaf.name, input->dims});
    } else if (const auto port = std::ranges::find(graph->inputs(), leaf.name, &ir::Port::name);
               port != graph->inputs().end()) {
      // With no engine, nothing reads it.
      Shape& dims = parameters_.emplace_back(Parameter{leaf.name}).dims;
      for (const Dim& dim : port->edge->shape) dims.push_back(dim.is_constant() ? dim.value() : dynamic);
    } else {
      parameters_.push_back({leaf.name, input_shape(leaf.value),
                             leaf.value.is_tensor() ? leaf.value.as_tensor().to(cpu()) : leaf.value});
    }
  }
}

bool Specialization::is_of_kind(const FlatCall& call, Stream stream) const {
  return call.form == form_ &&
         std::ranges::equal(parameters_, call.leaves, [&](const Parameter& parameter, const Value* leaf) {
           return !parameter.value || !leaf->is_tensor() || is_same(*parameter.value, *leaf, stream);
         });
}

bool Specialization::fits(const FlatCall& call) const {
  return std::ranges::equal(parameters_, call.leaves, [](const Parameter& parameter, const Value* leaf) {
    if (leaf->is_tensor()) return allows(parameter.dims, leaf->as_tensor().shape());
    return parameter.value ? is_same(*parameter.value, *leaf, {})
                           : allows(parameter.dims, input_shape(*leaf));
  });
}

void Specialization::mark_varying(std::span<Leaf> leaves) const {
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    const Parameter& parameter = parameters_[i];
    Leaf& leaf = leaves[i];
    if (leaf.value.kind() == Value::Kind::real)
      leaf.varies |= !parameter.value || !is_same(*parameter.value, leaf.value, {});
    const Shape shape = input_shape(leaf.value);
    for (int axis = 0; axis < shape.size(); ++axis) {
      if (parameter.dims[axis] != shape[axis] && !std::ranges::contains(leaf.varying_axes, axis))
        leaf.varying_axes.push_back(axis);
    }
  }
}

IoBinding Specialization::take_binding() {
  const std::lock_guard lock(mutex_);
  if (idle_.empty()) {
    Context context = engine_->create_context();
    return IoBinding(context);
  }
  IoBinding binding = std::move(idle_.back());
  idle_.pop_back();
  return binding;
}

// An idle binding holds none of the caller's tensors.
void Specialization::give_back(IoBinding binding) {
  binding.clear_inputs();
  binding.clear_outputs();
  const std::lock_guard lock(mutex_);
  idle_.push_back(std::move(binding));
}

void Specialization::bind(IoBinding& binding, const FlatCall& call) const {
  const Device device = engine_->device();
  bool answers_on_host = device.is_cuda();
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const Value& leaf = *call.leaves[i];
    if (!parameters_[i].value) binding.bind_input(parameters_[i].name, input_for(leaf));
    if ((i < call.argument_leaves || call.has_callers_state) && leaf.is_tensor())
      answers_on_host &= leaf.as_tensor().device() != device;
  }
  if (!answers_on_host) return;
  const std::span<const Binding> outputs = engine_->outputs();
  const std::size_t staying = call.has_callers_state ? 0 : program_.state_outputs;
  for (const Binding& output : outputs.first(outputs.size() - staying))
    binding.bind_output(output.name, cpu());
}

NamedTensors Specialization::run(const FlatCall& call, Stream stream) {
  if (!engine_) return {};
  IoBinding binding = take_binding();
  NamedTensors outputs;
  try {
    bind(binding, call);
    binding.run(stream);
    outputs = binding.outputs();
  } catch (...) {
    give_back(std::move(binding));
    throw;
  }
  give_back(std::move(binding));
  return outputs;
}

}  // namespace stoker::compile
