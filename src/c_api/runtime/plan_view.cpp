#include "c_api/runtime/plan_view.h"

#include <ranges>

#include "c_api/handles.h"

namespace stoker::c_api {
namespace {

stoker_binding view_of(const Binding& binding) {
  return {.name = binding.name.c_str(),
          .index = static_cast<std::size_t>(binding.index),
          .is_input = binding.is_input,
          .type = static_cast<stoker_data_type>(binding.type),
          .dims = to_c(binding.dims),
          .sample_dims = to_c(binding.sample_dims),
          .min = to_c(binding.range.min),
          .opt = to_c(binding.range.opt),
          .max = to_c(binding.range.max),
          .elements_per_sample = binding.elements_per_sample,
          .bytes_per_sample = binding.bytes_per_sample,
          .is_sized_by_data = binding.is_sized_by_data,
          .counted_axis = binding.counted_axis.value_or(-1)};
}

}  // namespace

template <class Strings>
const char* const* PlanView::list_of(const Strings& strings) {
  std::vector<const char*>& list = string_lists_.emplace_back();
  for (const std::string& text : strings) list.push_back(text.c_str());
  return list.data();
}

PlanView::PlanView(const PlanInfo& info) {
  for (const Binding& binding : info.bindings)
    binding_list_.push_back(&bindings_.emplace_back(view_of(binding)));
  for (const StepInfo& step : info.steps) {
    steps_.push_back(
        {step.kind.c_str(), list_of(step.nodes), step.nodes.size(), step.operations, step.bytes});
    step_list_.push_back(&steps_.back());
  }
  static_cast<stoker_plan_info&>(*this) = {
      .target = info.target.c_str(),
      .precision = STOKER_PRECISION_FP32 + static_cast<stoker_precision>(info.precision),
      .bindings = binding_list_.data(),
      .input_count = info.inputs().size(),
      .output_count = info.outputs().size(),
      .min_batch = info.batch.min,
      .opt_batch = info.batch.opt,
      .max_batch = info.batch.max,
      .weight_bytes = info.weight_bytes,
      .scratch_bytes = info.scratch_bytes,
      .is_async = info.is_async,
      .has_state = info.has_state,
      .libraries = list_of(info.libraries),
      .library_count = info.libraries.size(),
      .metadata_keys = list_of(std::views::keys(info.metadata)),
      .metadata_values = list_of(std::views::values(info.metadata)),
      .metadata_count = info.metadata.size(),
      .steps = step_list_.data(),
      .step_count = step_list_.size()};
}

}  // namespace stoker::c_api
