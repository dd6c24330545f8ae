#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "runtime/cuda/launch_graph.h"

namespace stoker::runtime {

/// Runs one stretch for one context, through a few CUDA graphs that follow the caller's shapes and pointers.
///
/// Instantiating a graph costs many times more than updating all its nodes. So shapes take turns in a shared
/// graph, and only those that are prepared or keep coming back get their own.
class StretchRunner {
 public:
  StretchRunner(const plan::Plan& plan, const plan::Stretch& stretch);

  void prepare(const LaunchSources& sources);
  void run(const LaunchSources& sources, Stream stream);
  std::vector<double> profile(const LaunchSources& sources, Stream stream);

 private:
  /// A buffer that may move while the symbols stay, and the steps that touch it.
  struct Movable {
    std::uint32_t buffer;
    std::vector<std::uint32_t> steps;
  };

  /// A graph, and the frame that its nodes are bound to.
  struct Instance {
    LaunchGraph graph;
    /// Only the same kernels can take its nodes over.
    std::vector<const plan::Launch*> launches;
    bool is_shared;
    std::vector<std::int64_t> symbols;
    std::byte* scratch = nullptr;
    std::vector<std::byte*> addresses;
    std::uint64_t last_use = 0;
  };

  /// Null where a graph would not pay.
  Instance* find_instance(const LaunchSources& sources, bool is_wanted_again);
  Instance& add_instance(const LaunchSources& sources, bool is_shared);
  bool choose_launches(const Frame& frame);
  bool keeps_coming_back(const Frame& frame);
  void follow_pointers(Instance& instance, const LaunchSources& sources);
  void enqueue_singly(const LaunchSources& sources, Stream stream);

  std::vector<const plan::Step*> steps_;
  std::vector<Movable> movables_;

  std::vector<Instance> instances_;
  std::unordered_map<std::uint64_t, int> misses_;
  std::uint64_t clock_ = 0;

  // Kept between runs only so that a run allocates nothing.
  std::vector<const plan::Launch*> launches_;
  std::vector<bool> is_stale_;
  BoundLaunch bound_;
};

}  // namespace stoker::runtime
