#include "codegen/lower.h"

#include <algorithm>

#include "base/error.h"
#include "codegen/stretches.h"
#include "ir/erase_narrow_types.h"
#include "ir/state.h"

namespace stoker::codegen {
namespace {

using ir::Edge;

std::unique_ptr<plan::BindingT> bind(const ir::Port& port, PlanBuilder& plan) {
  auto binding = std::make_unique<plan::BindingT>();
  binding->name = port.name;
  binding->type = static_cast<std::uint8_t>(port.edge->type);
  binding->dims = plan.expressions(port.edge->shape);
  for (const Dim& dim : port.edge->shape) {
    binding->min_dims.push_back(std::max<std::int64_t>(dim.bounds().min, 0));
    binding->max_dims.push_back(dim.bounds().max);
  }
  const bool is_sized_at_start =
      std::ranges::all_of(port.edge->shape, [&](const Dim& dim) { return plan.is_known_at_start(dim); });
  binding->buffer =
      plan.add_buffer(is_sized_at_start ? plan::Storage::binding : plan::Storage::pooled, port.edge->bytes());
  return binding;
}

bool is_state(const ir::Port& port) { return port.name.starts_with(ir::state_prefix); }

/// Carries a graph's state from each run to the next.
class StateBuffers {
 public:
  explicit StateBuffers(PlanBuilder& plan) : plan_(plan) {}

  BufferId add_input(Edge input) {
    return held_.emplace_back(plan_.add_buffer(plan::Storage::state, input->bytes()));
  }

  /// The run may read the old value until its end, so the new one has a buffer of its own until then.
  BufferId add_output(Edge output) {
    if (next_.size() == held_.size() || !output->bytes().is_constant() ||
        output->bytes() != plan_.bytes_of(held_[next_.size()]))
      fail(ErrorCode::invalid_model, "an output of the model's state does not match its input");
    return next_.emplace_back(plan_.lasting(output->bytes()));
  }

  void carry(Actions& actions) const {
    if (next_.size() != held_.size())
      fail(ErrorCode::invalid_model, "an input of the model's state has no output");
    for (std::size_t i = 0; i < next_.size(); ++i) actions.copy(next_[i], held_[i]);
  }

 private:
  PlanBuilder& plan_;
  std::vector<BufferId> held_, next_;
};

void restore_types(std::vector<ir::Port> ports, std::vector<std::unique_ptr<plan::BindingT>>& bindings) {
  std::erase_if(ports, is_state);
  for (std::size_t i = 0; i < bindings.size(); ++i)
    bindings[i]->type = static_cast<std::uint8_t>(ports[i].edge->type);
}

}  // namespace

void lower(const ir::Graph& graph, Target& target, PlanBuilder& plan,
           std::span<const ir::OutputCount> counts) {
  plan::PlanT& description = plan.description();
  if (const ir::GraphPtr plain = ir::erase_narrow_types(graph)) {
    lower(*plain, target, plan, counts);
    restore_types(graph.inputs(), description.inputs);
    restore_types(graph.outputs(), description.outputs);
    return;
  }
  for (const ir::Port& input : graph.inputs()) {
    for (const Dim& dim : input.edge->shape) {
      if (dim.symbol()) plan.add_input_symbol(dim);
    }
  }
  StateBuffers state(plan);
  std::vector<BufferId> inputs;
  for (const ir::Port& input : graph.inputs())
    inputs.push_back(is_state(input) ? state.add_input(input.edge)
                                     : description.inputs.emplace_back(bind(input, plan))->buffer);
  std::vector<Demand> outputs;
  for (const ir::Port& output : std::span(graph.outputs()).first(graph.outputs().size() - counts.size())) {
    outputs.push_back({output.edge, is_state(output)
                                        ? state.add_output(output.edge)
                                        : description.outputs.emplace_back(bind(output, plan))->buffer});
  }
  for (const ir::OutputCount& count : counts) {
    outputs.push_back({graph.outputs()[count.counter].edge, plan.lasting(sizeof(std::int64_t))});
    const auto unbound = std::ranges::count_if(std::span(graph.outputs()).first(count.output), is_state);
    description.outputs[count.output - unbound]->count =
        std::make_unique<plan::Count>(count.axis, outputs.back().buffer);
  }

  Actions actions = cut_into_stretches(graph, inputs, std::move(outputs), target, plan);
  state.carry(actions);
  description.actions = actions.take();

  for (const auto& [key, value] : graph.metadata) {
    plan::EntryT& entry = *description.metadata.emplace_back(std::make_unique<plan::EntryT>());
    entry.key = key;
    entry.value = value;
  }
}

}  // namespace stoker::codegen
