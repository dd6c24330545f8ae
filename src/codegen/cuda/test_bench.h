#pragma once

#include <memory>
#include <span>
#include <vector>

#include "codegen/cuda/memory.h"
#include "plan/image.h"
#include "runtime/cuda/launch.h"

namespace stoker::codegen::cuda {

/// One of a step's launches.
struct Pick {
  std::size_t step, launch;
};

/// A plan's last stretch on the GPU at its optimum shapes, with made-up inputs, where any launches can be
/// run. The context must be current throughout.
class TestBench {
 public:
  TestBench(plan::Image image, std::span<const Place> inputs, std::shared_ptr<const gpu::Context> context);

  void run(std::span<const Pick> picks);
  /// The microseconds that the launches take, one after another.
  double time(std::span<const Pick> picks, int runs);
  /// Runs one launch, and gives the first and the last of the elements that it leaves at `place`.
  std::vector<double> sample(Pick pick, Place place);

 private:
  std::byte* allocate(std::int64_t bytes);
  void upload(std::byte* to, std::span<const std::byte> bytes);
  std::int64_t bytes_of(BufferId buffer) const;
  /// Leaves out those with nothing to do.
  std::vector<const plan::Launch*> launches_of(std::span<const Pick> picks) const;
  runtime::LaunchSources sources() const { return {kernels_, frame_, status_}; }

  std::shared_ptr<const gpu::Context> context_;
  plan::Image image_;
  const plan::Plan& plan_;
  runtime::Kernels kernels_;
  gpu::UniqueStream stream_;
  std::vector<std::int64_t> values_;
  std::vector<std::shared_ptr<std::byte>> allocations_;
  std::vector<std::byte*> buffers_;
  std::byte* status_;
  runtime::Frame frame_;
};

}  // namespace stoker::codegen::cuda
