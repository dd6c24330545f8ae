#include "runtime/cuda/launch_graph.h"

#include <algorithm>

#include "plan/access.h"
#include "runtime/nvtx.h"

namespace stoker::runtime {

using gpu::check;
using gpu::driver;

LaunchGraph::LaunchGraph(std::span<const plan::Launch* const> launches,
                         std::span<const plan::Step* const> steps, const LaunchSources& sources) {
  CUgraph graph = nullptr;
  check(driver().cuGraphCreate(&graph, 0), "creating a graph");
  graph_.reset(graph);
  // For each launch: its kernel or, where it is null, what it would have waited for.
  std::vector<std::vector<CUgraphNode>> ends;
  for (const plan::Launch* launch : launches) {
    std::vector<CUgraphNode> predecessors;
    // A graph runs with no word from the host, so a step's range is where its node is made.
    std::optional<NvtxRange> range;
    if (!steps.empty()) {
      if (launch) range.emplace(*steps[ends.size()]);
      for (const std::uint32_t earlier : plan::items(steps[ends.size()]->predecessors())) {
        for (const CUgraphNode node : ends[earlier]) {
          if (!std::ranges::contains(predecessors, node)) predecessors.push_back(node);
        }
      }
    } else if (!ends.empty()) {
      predecessors = ends.back();
    }
    if (launch) bound_.bind(*launch, sources);
    nodes_.push_back(launch ? add_bound_launch(predecessors) : Nodes());
    ends.push_back(launch ? std::vector{nodes_.back().kernel} : std::move(predecessors));
  }
  CUgraphExec executable = nullptr;
  check(driver().cuGraphInstantiateWithFlags(&executable, graph, 0), "instantiating a graph");
  executable_.reset(executable);
}

LaunchGraph::Nodes LaunchGraph::add_bound_launch(std::span<const CUgraphNode> predecessors) {
  Nodes nodes{.product = bound_.product(), .hash = bound_.hash()};
  if (nodes.product) {
    check(driver().cuGraphAddChildGraphNode(&nodes.library, graph_.get(), predecessors.data(),
                                            predecessors.size(), bound_.capture_product().get()),
          "adding a product to a graph");
    predecessors = {&nodes.library, 1};
  }
  check(driver().cuGraphAddKernelNode(&nodes.kernel, graph_.get(), nullptr, 0, &bound_.parameters()),
        "adding a kernel to a graph");
  CUgraphEdgeData edge{};
  if (bound_.starts_early()) {
    edge.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC;
    edge.type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC;
  }
  for (const CUgraphNode& earlier : predecessors) {
    check(driver().cuGraphAddDependencies(graph_.get(), &earlier, &nodes.kernel, &edge, 1),
          "ordering a graph's kernels");
  }
  return nodes;
}

void LaunchGraph::rebind(std::size_t index, const plan::Launch* launch, const LaunchSources& sources) {
  if (!launch) return;
  Nodes& nodes = nodes_[index];
  bound_.bind(*launch, sources);
  if (bound_.product() != nodes.product) {
    check(driver().cuGraphExecChildGraphNodeSetParams(executable_.get(), nodes.library,
                                                      bound_.capture_product().get()),
          "updating a graph's product");
    nodes.product = bound_.product();
  }
  if (const std::uint64_t hash = bound_.hash(); hash != nodes.hash) {
    check(driver().cuGraphExecKernelNodeSetParams(executable_.get(), nodes.kernel, &bound_.parameters()),
          "updating a graph's kernel");
    nodes.hash = hash;
  }
}

void LaunchGraph::enqueue(Stream stream) const {
  check(driver().cuGraphLaunch(executable_.get(), stream), "launching a graph");
}

double LaunchGraph::time(Stream stream, int runs) const {
  // The runs are queued back to back, so that the host's part in launching them is hidden.
  std::vector<gpu::UniqueEvent> marks;
  for (int run = 0; run <= runs; ++run) marks.push_back(gpu::create_event(CU_EVENT_DEFAULT));
  for (const gpu::UniqueEvent& mark : marks) {
    enqueue(stream);
    check(driver().cuEventRecord(mark.get(), stream), "timing a graph");
  }
  check(driver().cuStreamSynchronize(stream), "timing a graph");
  std::vector<float> milliseconds(runs);
  for (int run = 0; run < runs; ++run) {
    check(driver().cuEventElapsedTime(&milliseconds[run], marks[run].get(), marks[run + 1].get()),
          "timing a graph");
  }
  std::ranges::sort(milliseconds);
  return 1000.0 * milliseconds[runs / 2];
}

}  // namespace stoker::runtime
