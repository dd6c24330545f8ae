#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cuda/blas.h"
#include "cuda/handles.h"
#include "runtime/backend.h"

namespace stoker::runtime {

/// A plan's kernels, loaded into the current CUDA context.
class Kernels {
 public:
  Kernels(const plan::Plan& plan, std::span<const std::byte> code);

  CUfunction operator[](std::uint32_t index) const { return functions_[index]; }
  /// Only for a plan that has a library product.
  const gpu::Blas& blas() const { return *blas_; }

 private:
  std::vector<gpu::UniqueModule> modules_;
  std::vector<CUfunction> functions_;
  std::optional<gpu::Blas> blas_;
};

/// Everything that the recipes of a launch draw on.
struct LaunchSources {
  const Kernels& kernels;
  const Frame& frame;
  void* status;
};

/// A launch with its grid and arguments worked out.
class BoundLaunch {
 public:
  /// Reuses its memory, so that binding again allocates nothing.
  void bind(const plan::Launch& launch, const LaunchSources& sources);

  bool starts_early() const { return starts_early_; }
  /// Its pointers last until the next `bind`.
  const CUDA_KERNEL_NODE_PARAMS& parameters() const { return parameters_; }
  const std::optional<gpu::Blas::Product>& product() const { return product_; }
  /// A hash of the kernel's grid and arguments.
  std::uint64_t hash() const;
  /// The product alone, as a graph.
  gpu::UniqueGraph capture_product() const;
  void enqueue(Stream stream, bool may_start_early) const;

 private:
  CUDA_KERNEL_NODE_PARAMS parameters_{};
  bool starts_early_ = false;
  const Kernels* kernels_ = nullptr;
  std::optional<gpu::Blas::Product> product_;
  std::vector<std::uint64_t> words_;
  std::vector<CUtensorMap> tensor_maps_;
  std::vector<void*> arguments_;
};

bool is_empty(const plan::Launch& launch, const Frame& frame);

/// The launch that a step takes in this frame, or null if it has nothing to do.
const plan::Launch* choose_launch(const plan::Step& step, const Frame& frame);

}  // namespace stoker::runtime
