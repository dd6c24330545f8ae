#include "runtime/cuda/stretch_runner.h"

#include <algorithm>
#include <map>

#include "base/hash.h"
#include "plan/access.h"
#include "runtime/nvtx.h"

namespace stoker::runtime {
namespace {

constexpr std::size_t max_instances = 32;
constexpr int misses_for_own_graph = 32;
constexpr std::size_t max_counted_shapes = 1024;
constexpr int profile_runs = 15;

const plan::Address* address_in(const plan::Argument& argument) {
  if (const auto* pointer = argument.recipe_as_PointerArgument()) return pointer->address();
  const auto* map = argument.recipe_as_TensorMapArgument();
  return map ? map->address() : nullptr;
}

bool is_capturing(Stream stream) {
  CUstreamCaptureStatus status{};
  gpu::check(gpu::driver().cuStreamIsCapturing(stream, &status), "querying the stream");
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

StretchRunner::StretchRunner(const plan::Plan& plan, const plan::Stretch& stretch)
    : steps_(plan::items(stretch.steps()).begin(), plan::items(stretch.steps()).end()),
      is_stale_(steps_.size()) {
  std::map<std::uint32_t, std::vector<std::uint32_t>> steps_by_buffer;
  for (std::uint32_t step = 0; step < steps_.size(); ++step) {
    for (const plan::Launch* launch : plan::items(steps_[step]->work_as_CudaStep()->launches())) {
      for (const plan::Argument* argument : plan::items(launch->arguments())) {
        const plan::Address* address = address_in(*argument);
        if (!address) continue;
        const plan::Storage storage = plan.buffers()->Get(address->buffer())->storage();
        if (storage == plan::Storage::binding || storage == plan::Storage::pooled) {
          steps_by_buffer[address->buffer()].push_back(step);
        }
      }
    }
  }
  for (auto& [buffer, steps] : steps_by_buffer) movables_.push_back({buffer, std::move(steps)});
}

// Whether there are enough to pay for a graph.
bool StretchRunner::choose_launches(const Frame& frame) {
  launches_.clear();
  for (const plan::Step* step : steps_) launches_.push_back(choose_launch(*step, frame));
  return std::ssize(launches_) - std::ranges::count(launches_, nullptr) > 1;
}

bool StretchRunner::keeps_coming_back(const Frame& frame) {
  if (misses_.size() > max_counted_shapes) misses_.clear();
  return ++misses_[hash_bytes(std::as_bytes(frame.symbols))] >= misses_for_own_graph;
}

StretchRunner::Instance& StretchRunner::add_instance(const LaunchSources& sources, bool is_shared) {
  Instance instance{LaunchGraph(launches_, steps_, sources), launches_, is_shared};
  instance.last_use = ++clock_;
  if (instances_.size() < max_instances) return instances_.emplace_back(std::move(instance));
  return *std::ranges::min_element(instances_, {}, &Instance::last_use) = std::move(instance);
}

StretchRunner::Instance* StretchRunner::find_instance(const LaunchSources& sources, bool is_wanted_again) {
  const Frame& frame = sources.frame;
  const auto find = [&](auto matches) {
    const auto found = std::ranges::find_if(instances_, matches);
    return found == instances_.end() ? nullptr : &*found;
  };
  Instance* found =
      find([&](const Instance& instance) { return std::ranges::equal(instance.symbols, frame.symbols); });
  if (found && is_wanted_again) found->is_shared = false;
  if (found && found->scratch == frame.scratch) return found;
  if (!choose_launches(frame)) return nullptr;

  // Once the graphs have run out, making one for each newcomer would cost more than it saves.
  const bool gets_own =
      !found && (is_wanted_again || (instances_.size() < max_instances / 2 && keeps_coming_back(frame)));
  if (!found && !gets_own)
    found =
        find([&](const Instance& instance) { return instance.is_shared && instance.launches == launches_; });
  if (!found) {
    found = &add_instance(sources, !gets_own);
  } else {
    // If an update fails, the graph must not pass for that of either frame.
    found->symbols.assign(frame.symbols.size() + 1, 0);
    for (std::size_t step = 0; step < steps_.size(); ++step)
      found->graph.rebind(step, launches_[step], sources);
  }
  found->symbols.assign(frame.symbols.begin(), frame.symbols.end());
  found->scratch = frame.scratch;
  found->addresses.clear();
  for (const Movable& movable : movables_) found->addresses.push_back(frame.buffers[movable.buffer]);
  return found;
}

void StretchRunner::follow_pointers(Instance& instance, const LaunchSources& sources) {
  const Frame& frame = sources.frame;
  bool has_moved = false;
  for (std::size_t i = 0; i < movables_.size(); ++i) {
    if (instance.addresses[i] == frame.buffers[movables_[i].buffer]) continue;
    has_moved = true;
    instance.addresses[i] = nullptr;
    for (const std::uint32_t step : movables_[i].steps) is_stale_[step] = true;
  }
  if (!has_moved) return;
  for (std::size_t step = 0; step < steps_.size(); ++step) {
    if (is_stale_[step]) instance.graph.rebind(step, instance.launches[step], sources);
    is_stale_[step] = false;
  }
  for (std::size_t i = 0; i < movables_.size(); ++i)
    instance.addresses[i] = frame.buffers[movables_[i].buffer];
}

void StretchRunner::enqueue_singly(const LaunchSources& sources, Stream stream) {
  bool follows_own_kernel = false;
  for (const plan::Step* step : steps_) {
    const plan::Launch* launch = choose_launch(*step, sources.frame);
    if (!launch) continue;
    const NvtxRange range(*step);
    bound_.bind(*launch, sources);
    bound_.enqueue(stream, std::exchange(follows_own_kernel, true));
  }
}

void StretchRunner::prepare(const LaunchSources& sources) { find_instance(sources, true); }

void StretchRunner::run(const LaunchSources& sources, Stream stream) {
  Instance* instance = is_capturing(stream) ? nullptr : find_instance(sources, false);
  if (!instance) {
    enqueue_singly(sources, stream);
    return;
  }
  instance->last_use = ++clock_;
  follow_pointers(*instance, sources);
  instance->graph.enqueue(stream);
}

// Kernels overlap, so a step's cost is the time that it adds to all those before it.
std::vector<double> StretchRunner::profile(const LaunchSources& sources, Stream stream) {
  std::vector<double> times;
  std::vector<const plan::Launch*> prefix;
  double before = 0;
  for (const plan::Step* step : steps_) {
    double total = before;
    if (const plan::Launch* launch = choose_launch(*step, sources.frame)) {
      prefix.push_back(launch);
      total = LaunchGraph(prefix, {}, sources).time(stream, profile_runs);
    }
    times.push_back(total - std::exchange(before, total));
  }
  return times;
}

}  // namespace stoker::runtime
