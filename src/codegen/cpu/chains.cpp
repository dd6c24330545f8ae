#include "codegen/cpu/chains.h"

#include <algorithm>
#include <unordered_map>

namespace stoker::codegen::cpu {
namespace {

using plan::CpuOperation;

// A chain's buffers all live at once, so a longer one would cost memory.
constexpr int most_steps = 4;
// A chain's weights share the second cache with its bands, and a result of this size stays there anyway.
constexpr std::int64_t cached_bytes = 512 << 10;
// With this many channels, a window of several taps is bound by its arithmetic.
constexpr std::int64_t wide_channels = 16;

class ChainFinder {
 public:
  ChainFinder(std::span<const Step> steps, const OwnBuffers& buffers, const plan::PlanT& plan)
      : buffers_(buffers), plan_(plan) {
    for (const Step& step : steps) {
      for (const auto* touched : {&step.reads, &step.writes}) {
        for (const BufferId buffer : *touched) ++touches_[buffer];
      }
    }
  }

  bool can_follow(const plan::CpuStepT& step, const plan::CpuStepT& previous) const {
    const bool follows_map = previous.operation == CpuOperation::map;
    if (!is_thin(step) || !(follows_map || is_thin(previous))) return false;
    const BufferId link = previous.result->address->buffer();
    const auto is_link = [&](const auto& view) { return view->address->buffer() == link; };
    if (!is_link(step.operands[0]) || (step.program && std::ranges::any_of(step.program->arguments, is_link)))
      return false;
    // A layer that narrows is the cheapest place to end.
    return buffers_.temporaries.contains(link) && touches_.at(link) == 2 &&
           buffers_.temporaries.at(link) > cached_bytes &&
           (follows_map || channels(*previous.result) >= channels(*previous.operands[0]));
  }

  /// `shape::infinity` unless they are constant.
  std::int64_t weight_bytes(const plan::CpuStepT& step) const {
    if (step.operands.size() < 2) return 0;
    const auto found = buffers_.weights.find(step.operands[1]->address->buffer());
    return found != buffers_.weights.end() ? found->second : shape::infinity;
  }

 private:
  // 0 where only the run can tell.
  std::int64_t channels(const plan::CpuViewT& view) const {
    const plan::Expression& size = plan_.expressions[view.dims.back()];
    return static_cast<shape::Operation>(size.operation()) == shape::Operation::constant ? size.value() : 0;
  }

  bool is_thin(const plan::CpuStepT& step) const {
    if (step.operation == CpuOperation::normalize) return true;
    if (step.operation != CpuOperation::matmul && step.operation != CpuOperation::conv) return false;
    const bool has_window =
        std::ranges::any_of(step.sliding, [](const plan::CpuSliding& axis) { return axis.size() > 1; });
    return weight_bytes(step) <= cached_bytes && (!has_window || channels(*step.operands[1]) < wide_channels);
  }

  const OwnBuffers& buffers_;
  const plan::PlanT& plan_;
  std::unordered_map<BufferId, int> touches_;
};

}  // namespace

void mark_chains(std::span<Step> steps, const OwnBuffers& buffers, const plan::PlanT& plan) {
  const ChainFinder finder(steps, buffers, plan);
  const auto work = [&](std::size_t i) -> plan::CpuStepT& { return *steps[i].description.work.AsCpuStep(); };
  for (std::size_t i = 1, first = 0; i < steps.size(); ++i) {
    bool follows = i - first < most_steps && finder.can_follow(work(i), work(i - 1));
    std::int64_t weight_bytes = 0;
    for (std::size_t member = first; follows && member <= i; ++member)
      weight_bytes += finder.weight_bytes(work(member));
    follows &= weight_bytes <= cached_bytes;
    if (!follows) {
      first = i;
      continue;
    }
    work(i).chained = true;
    for (const BufferId buffer : steps[i - 1].reads) {
      if (!std::ranges::contains(steps[i].reads, buffer)) steps[i].reads.push_back(buffer);
    }
  }
}

}  // namespace stoker::codegen::cpu
