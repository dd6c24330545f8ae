#pragma once

#include <span>
#include <vector>

#include "cuda/handles.h"
#include "runtime/cuda/launch.h"

namespace stoker::runtime {

/// Launches as an instantiated CUDA graph.
class LaunchGraph {
 public:
  /// Each launch waits for the predecessors of its step. With no `steps`, it waits for the launch before it.
  /// One that is null has nothing to do.
  LaunchGraph(std::span<const plan::Launch* const> launches, std::span<const plan::Step* const> steps,
              const LaunchSources& sources);

  /// Changes one launch for the runs that are queued from now on. Its kernel must stay the same.
  void rebind(std::size_t index, const plan::Launch* launch, const LaunchSources& sources);
  void enqueue(Stream stream) const;
  /// The median of the microseconds that it takes on the device, after a run to warm up.
  double time(Stream stream, int runs) const;

 private:
  struct Nodes {
    CUgraphNode kernel = nullptr;
    /// What the library does before the kernel, if anything.
    CUgraphNode library = nullptr;
    std::optional<gpu::Blas::Product> product;
    /// `BoundLaunch::hash` of the kernel as it is bound now.
    std::uint64_t hash = 0;
  };

  Nodes add_bound_launch(std::span<const CUgraphNode> predecessors);

  gpu::UniqueGraph graph_;
  gpu::UniqueGraphExec executable_;
  std::vector<Nodes> nodes_;
  BoundLaunch bound_;
};

}  // namespace stoker::runtime
