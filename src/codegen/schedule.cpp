#include "codegen/schedule.h"

#include <algorithm>
#include <map>

namespace stoker::codegen {
namespace {

/// Hands out groups whose buffers are all dead, by best fit.
class Groups {
 public:
  std::size_t join(BufferId buffer, std::int64_t bytes) {
    std::size_t group = members_.size();
    if (idle_.empty()) {
      members_.emplace_back();
      sizes_.push_back(0);
    } else {
      auto fit = idle_.lower_bound(bytes);
      if (fit == idle_.end()) --fit;
      group = fit->second;
      idle_.erase(fit);
    }
    members_[group].push_back(buffer);
    sizes_[group] = std::max(sizes_[group], bytes);
    return group;
  }

  // The group that was freed last comes first among equals, as it is the likeliest to be in cache.
  void release(std::size_t group) {
    idle_.emplace_hint(idle_.lower_bound(sizes_[group]), sizes_[group], group);
  }

  const std::vector<std::vector<BufferId>>& members() const { return members_; }

 private:
  std::vector<std::vector<BufferId>> members_;
  std::vector<std::int64_t> sizes_;
  std::multimap<std::int64_t, std::size_t> idle_;
};

/// The steps that a further use of some memory must wait for.
struct Hazards {
  std::vector<std::uint32_t> writer, readers;
};

std::vector<BufferId> touched(const Step& step) {
  std::vector<BufferId> buffers = step.reads;
  buffers.insert(buffers.end(), step.writes.begin(), step.writes.end());
  return buffers;
}

template <class HazardsOf>
void order(Step& step, std::uint32_t index, HazardsOf hazards_of) {
  std::vector<std::uint32_t>& before = step.description.predecessors;
  const auto wait_for = [&](const std::vector<std::uint32_t>& steps) {
    before.insert(before.end(), steps.begin(), steps.end());
  };
  for (const BufferId buffer : touched(step)) wait_for(hazards_of(buffer).writer);
  for (const BufferId buffer : step.writes) wait_for(hazards_of(buffer).readers);
  std::ranges::sort(before);
  before.erase(std::unique(before.begin(), before.end()), before.end());

  for (const BufferId buffer : step.reads) hazards_of(buffer).readers.push_back(index);
  for (const BufferId buffer : step.writes) hazards_of(buffer) = {{index}, {}};
}

}  // namespace

std::vector<std::vector<BufferId>> schedule(std::span<Step> steps,
                                            const std::unordered_map<BufferId, std::int64_t>& temporaries) {
  std::unordered_map<BufferId, std::uint32_t> last_use;
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    for (const BufferId buffer : touched(steps[index])) {
      if (temporaries.contains(buffer)) last_use[buffer] = index;
    }
  }

  Groups groups;
  std::unordered_map<BufferId, std::size_t> group_of;
  std::unordered_map<BufferId, Hazards> hazards;
  // A group's first buffer stands for its memory.
  const auto hazards_of = [&](BufferId buffer) -> Hazards& {
    return hazards[group_of.contains(buffer) ? groups.members()[group_of[buffer]].front() : buffer];
  };
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    const std::vector<BufferId> buffers = touched(steps[index]);
    for (const BufferId buffer : buffers) {
      if (last_use.contains(buffer) && !group_of.contains(buffer)) {
        group_of[buffer] = groups.join(buffer, temporaries.at(buffer));
      }
    }
    order(steps[index], index, hazards_of);
    for (const BufferId buffer : buffers) {
      if (const auto use = last_use.find(buffer); use != last_use.end() && use->second == index) {
        groups.release(group_of[buffer]);
        last_use.erase(use);
      }
    }
  }
  return groups.members();
}

}  // namespace stoker::codegen
