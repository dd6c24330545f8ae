#include "plan/describe.h"

#include <fmt/core.h>

#include <algorithm>

#include "plan/access.h"
#include "plan/image.h"
#include "shape/operation.h"

namespace stoker::plan {
namespace {

using shape::Operation;

stoker::Binding describe_binding(const Plan& plan, const ShapeProgram& program, int index) {
  const Binding& stored = binding_at(plan, index);
  stoker::Binding binding{
      .name = std::string(text(stored.name())),
      .index = index,
      .is_input = index < items(plan.inputs()).size(),
      .type = static_cast<DataType>(stored.type()),
      .is_sized_by_data =
          plan.buffers()->Get(stored.buffer())->storage() == Storage::pooled || stored.count()};
  if (stored.count()) binding.counted_axis = stored.count()->axis();
  for (std::uint32_t axis = 0; axis < items(stored.dims()).size(); ++axis) {
    const std::int64_t min =
        binding.counted_axis == axis ? 0 : std::max<std::int64_t>(stored.min_dims()->Get(axis), 0);
    const std::int64_t max = stored.max_dims()->Get(axis);
    binding.dims.push_back(min == max ? min : dynamic);
    binding.range.min.push_back(min);
    binding.range.opt.push_back(std::clamp(program.optimum_values()[stored.dims()->Get(axis)], min, max));
    binding.range.max.push_back(max);
  }
  return binding;
}

bool is_first_dim_dynamic(const stoker::Binding& binding) {
  return !binding.dims.empty() && binding.dims[0] == dynamic;
}

BatchRange find_batch(std::span<const stoker::Binding> inputs) {
  auto found = std::ranges::find_if(inputs, is_first_dim_dynamic);
  if (found == inputs.end())
    found = std::ranges::find_if(inputs, [](auto& input) { return !input.dims.empty(); });
  if (found == inputs.end()) return {};
  return {found->range.min[0], found->range.opt[0], found->range.max[0]};
}

void describe_samples(const Plan& plan, PlanInfo& info) {
  const auto first_dim = [&](const stoker::Binding& binding) {
    return binding_at(plan, binding.index).dims()->Get(0);
  };
  std::vector<std::uint32_t> batch_expressions;
  for (const stoker::Binding& input : info.inputs()) {
    if (is_first_dim_dynamic(input)) batch_expressions.push_back(first_dim(input));
  }
  std::ranges::sort(batch_expressions);
  const auto has_batch = [&](const stoker::Binding& binding) {
    if (binding.dims.empty()) return false;
    if (batch_expressions.empty()) return binding.dims[0] == info.batch.max;
    return std::ranges::binary_search(batch_expressions, first_dim(binding));
  };

  for (stoker::Binding& binding : info.bindings) {
    const int first = has_batch(binding) ? 1 : 0;
    binding.sample_dims.assign(binding.dims.begin() + first, binding.dims.end());
    const std::int64_t bytes = dense_bytes(binding.type, std::span(binding.range.max).subspan(first));
    const auto element_bytes = static_cast<std::int64_t>(size_of(binding.type));
    binding.bytes_per_sample = bytes == unbounded ? dynamic : bytes;
    binding.elements_per_sample = bytes == unbounded ? dynamic : bytes / element_bytes;
  }
}

bool waits_on_data(const Actions* actions) {
  for (const Action* action : items(actions)) {
    const If* branch = action->command_as_If();
    const While* loop = action->command_as_While();
    if (action->command_type() == Command::ReadSymbols || (loop && waits_on_data(loop->body())) ||
        (branch && (waits_on_data(branch->then_actions()) || waits_on_data(branch->else_actions())))) {
      return true;
    }
  }
  return false;
}

bool is_async(const Plan& plan, const ShapeProgram& program, const PlanInfo& info) {
  for (const Buffer* buffer : items(plan.buffers())) {
    if (buffer->storage() == Storage::pooled) return false;
  }
  for (const stoker::Binding& binding : info.bindings) {
    if (std::ranges::contains(binding.range.max, unbounded)) return false;
  }
  return program.known(plan.scratch_bytes()) == Known::always && !waits_on_data(plan.actions());
}

std::vector<StepInfo> describe_steps(const Plan& plan) {
  std::vector<StepInfo> steps;
  for (const Stretch* stretch : items(plan.stretches())) {
    for (const Step* step : items(stretch->steps())) {
      steps.push_back({.kind = std::string(text(step->kind())),
                       .operations = step->operations(),
                       .bytes = step->bytes()});
      for (const auto* node : items(step->nodes())) steps.back().nodes.emplace_back(text(node));
    }
  }
  return steps;
}

}  // namespace

bool needs_blas(const Plan& plan) {
  for (const Stretch* stretch : items(plan.stretches())) {
    for (const Step* step : items(stretch->steps())) {
      const CudaStep* work = step->work_as_CudaStep();
      for (const Launch* launch : items(work ? work->launches() : nullptr)) {
        if (launch->product()) return true;
      }
    }
  }
  return false;
}

PlanInfo describe(const Plan& plan, const ShapeProgram& program) {
  PlanInfo info{.target = plan.architecture() == 0 ? "cpu" : fmt::format("sm_{}", plan.architecture()),
                .precision = static_cast<Precision>(plan.precision()),
                .input_count = items(plan.inputs()).size(),
                .weight_bytes = plan.weight_bytes(),
                .steps = describe_steps(plan)};
  for (int index = 0; index < info.input_count + items(plan.outputs()).size(); ++index) {
    info.bindings.push_back(describe_binding(plan, program, index));
  }
  if (needs_blas(plan)) info.libraries.emplace_back("cuBLASLt");
  info.batch = find_batch(info.inputs());
  describe_samples(plan, info);
  info.is_async = is_async(plan, program, info);
  for (const Buffer* buffer : items(plan.buffers())) info.has_state |= buffer->storage() == Storage::state;

  std::int64_t scratch = aligned_bytes(program.optimum_values()[plan.scratch_bytes()]);
  for (const stoker::Binding& binding : info.bindings) {
    scratch = shape::apply(Operation::add, scratch, staging_bytes(info, binding));
  }
  info.scratch_bytes = scratch;

  for (const Entry* entry : items(plan.metadata()))
    info.metadata.emplace(text(entry->key()), text(entry->value()));
  return info;
}

std::int64_t dense_bytes(DataType type, std::span<const std::int64_t> shape) {
  auto bytes = static_cast<std::int64_t>(size_of(type));
  for (const std::int64_t dim : shape) bytes = shape::apply(Operation::mul, bytes, dim);
  return bytes;
}

std::int64_t aligned_bytes(std::int64_t bytes) {
  return shape::apply(Operation::add, std::max<std::int64_t>(bytes, 0), buffer_alignment - 1) /
         buffer_alignment * buffer_alignment;
}

std::int64_t staging_bytes(const PlanInfo& info, const stoker::Binding& binding) {
  return info.is_async && info.target != "cpu" ? aligned_bytes(dense_bytes(binding.type, binding.range.max))
                                               : 0;
}

}  // namespace stoker::plan
