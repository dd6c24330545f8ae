#pragma once

#include <string>
#include <string_view>

#include "cuda/context.h"

namespace stoker::codegen::cuda {

/// What kernels are chosen by.
struct Hardware {
  /// 90 for compute capability 9.0.
  int architecture;
  int multiprocessors;
  /// The most shared memory that one block may have.
  int shared_bytes;
  /// Whether kernels use wgmma, bulk copies, clusters and dependent launch.
  bool is_hopper;
  /// Whether the tuner may try cuBLASLt.
  bool allows_library = false;

  /// Whether there is an mma.sync for halves and TF32 in the shapes that the kernels use.
  bool has_tensor_cores() const { return architecture >= 80; }
  /// The shared memory that each of `blocks` blocks on one multiprocessor may have.
  int shared_bytes_among(int blocks) const;
  /// The name that NVRTC knows.
  std::string target_name() const;
  /// The same GPU, held to what an RTX card has.
  Hardware without_hopper() const;
};

Hardware describe_gpu(const gpu::Context& context);
/// A typical GPU of an architecture such as "sm_87".
Hardware describe_architecture(std::string_view name);

}  // namespace stoker::codegen::cuda
