#include "codegen/schedule.h"

#include <algorithm>
#include <bitset>
#include <functional>
#include <map>

namespace stoker::codegen {
namespace {

// Each step knows about this many of those before it. Steps that are further apart seldom run together.
constexpr std::size_t horizon = 256;
// A step with more to write than this fills the device by itself, and gains nothing from running beside
// another.
constexpr std::int64_t max_unshared_bytes = std::int64_t{4} << 20;

/// Which steps must end before each step starts, directly or through others.
class Ancestry {
 public:
  void add_step() { ancestors_.emplace_back(); }

  /// Whether `step` is one of `others`, or ends before one of them starts.
  bool precedes_any(std::uint32_t step, std::span<const std::uint32_t> others) const {
    return ancestors_.size() - step > horizon || std::ranges::any_of(others, [&](std::uint32_t other) {
             return other == step || (other > step && ancestors_[other][other - step]);
           });
  }

  /// Makes the last step wait for `step`, and tells whether that was not so already.
  bool order_before_last(std::uint32_t step) {
    const std::size_t distance = ancestors_.size() - 1 - step;
    if (distance >= horizon) return true;
    if (distance == 0 || ancestors_.back()[distance]) return false;
    ancestors_.back() |= ancestors_[step] << distance;
    ancestors_.back().set(distance);
    return true;
  }

 private:
  /// By distance.
  std::vector<std::bitset<horizon>> ancestors_;
};

/// Hands out groups whose buffers are all dead, by best fit.
class Groups {
 public:
  /// Takes a group for which `is_free` holds, or else a new one.
  template <class IsFree>
  std::size_t join(BufferId buffer, std::int64_t bytes, IsFree is_free) {
    const auto is_taken = [&](const auto& entry) { return is_free(members_[entry.second].front()); };
    const auto middle = idle_.lower_bound(bytes);
    auto fit = std::find_if(middle, idle_.end(), is_taken);
    if (fit == idle_.end()) {
      const auto smaller = std::find_if(std::make_reverse_iterator(middle), idle_.rend(), is_taken);
      if (smaller != idle_.rend()) fit = std::prev(smaller.base());
    }
    std::size_t group = members_.size();
    if (fit == idle_.end()) {
      members_.emplace_back();
      sizes_.push_back(0);
    } else {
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
  buffers.append_range(step.writes);
  return buffers;
}

class Scheduler {
 public:
  explicit Scheduler(const Temporaries& temporaries) : temporaries_(temporaries) {}

  void add(Step& step, std::uint32_t index) {
    ancestry_.add_step();
    std::vector<std::uint32_t> before;
    const auto wait_for = [&](const std::vector<std::uint32_t>& steps) { before.append_range(steps); };
    for (const BufferId buffer : step.reads) wait_for(hazards_of(buffer).writer);
    place_new_buffers(step, before);
    for (const BufferId buffer : step.writes) {
      wait_for(hazards_of(buffer).writer);
      wait_for(hazards_of(buffer).readers);
    }
    // The latest come first, so that those which they imply are left out.
    std::ranges::sort(before, std::greater());
    before.erase(std::unique(before.begin(), before.end()), before.end());
    for (const std::uint32_t earlier : before) {
      if (ancestry_.order_before_last(earlier)) step.description.predecessors.push_back(earlier);
    }
    for (const BufferId buffer : step.reads) hazards_of(buffer).readers.push_back(index);
    for (const BufferId buffer : step.writes) hazards_of(buffer) = {{index}, {}};
  }

  void release(BufferId buffer) { groups_.release(group_of_.at(buffer)); }
  const std::vector<std::vector<BufferId>>& groups() const { return groups_.members(); }

 private:
  // A group's first buffer stands for its memory.
  Hazards& hazards_of(BufferId buffer) {
    return hazards_[group_of_.contains(buffer) ? groups_.members()[group_of_[buffer]].front() : buffer];
  }

  // Small buffers share memory only with steps that are ordered before this one anyway, through its
  // `sources`.
  void place_new_buffers(const Step& step, const std::vector<std::uint32_t>& sources) {
    const auto is_ordered = [&](std::uint32_t earlier) { return ancestry_.precedes_any(earlier, sources); };
    for (const BufferId buffer : touched(step)) {
      if (!temporaries_.contains(buffer) || group_of_.contains(buffer)) continue;
      const Temporary& wanted = temporaries_.at(buffer);
      const std::int64_t bytes = wanted.typical_bytes;
      const std::size_t group = groups_.join(buffer, bytes, [&](BufferId memory) {
        if (temporaries_.at(memory).storage != wanted.storage) return false;
        const Hazards& hazards = hazards_[memory];
        return bytes > max_unshared_bytes || (std::ranges::all_of(hazards.writer, is_ordered) &&
                                              std::ranges::all_of(hazards.readers, is_ordered));
      });
      group_of_[buffer] = group;
    }
  }

  const Temporaries& temporaries_;
  Ancestry ancestry_;
  Groups groups_;
  std::unordered_map<BufferId, std::size_t> group_of_;
  std::unordered_map<BufferId, Hazards> hazards_;
};

}  // namespace

std::vector<std::vector<BufferId>> schedule(std::span<Step> steps, const Temporaries& temporaries) {
  std::map<BufferId, std::uint32_t> last_uses;
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    for (const BufferId buffer : touched(steps[index])) {
      if (temporaries.contains(buffer)) last_uses[buffer] = index;
    }
  }
  std::vector<std::vector<BufferId>> dying(steps.size());
  for (const auto& [buffer, index] : last_uses) dying[index].push_back(buffer);

  Scheduler scheduler(temporaries);
  for (std::uint32_t index = 0; index < steps.size(); ++index) {
    scheduler.add(steps[index], index);
    for (const BufferId buffer : dying[index]) scheduler.release(buffer);
  }
  return scheduler.groups();
}

}  // namespace stoker::codegen
