#pragma once

#include <stoker/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "plan/plan_generated.h"
#include "runtime/weights.h"

namespace stoker::runtime {

class Workspace;

/// The state of a run, as a stretch sees it.
struct Frame {
  std::span<const std::int64_t> symbols;
  /// The value of each of the plan's expressions.
  std::span<const std::int64_t> values;
  /// Where each of the plan's buffers starts.
  std::span<std::byte* const> buffers;
  /// The start of the scratch. Equal symbols and scratch mean equal addresses for all scratch buffers.
  std::byte* scratch;

  std::byte* resolve(const plan::Address& address) const {
    return buffers[address.buffer()] + values[address.offset()];
  }
};

/// Runs stretches for one context. On a GPU, the caller makes the engine's CUDA context current.
class Executor {
 public:
  virtual ~Executor() = default;

  /// Does the work that the first `run` with these symbols would do. Bindings' addresses may be null.
  virtual void prepare(std::uint32_t stretch, const Frame& frame) = 0;
  /// The CPU finishes the stretch before it returns. A GPU queues it on `stream`.
  virtual void run(std::uint32_t stretch, const Frame& frame, Stream stream) = 0;
  /// Runs the stretch, waits, and gives the microseconds that each step adds to it.
  virtual std::vector<double> profile(std::uint32_t stretch, const Frame& frame, Stream stream) = 0;
  /// Calls `turn`, which runs stretches, until it gives false.
  virtual void repeat(const std::function<bool()>& turn) {
    while (turn()) {
    }
  }
  /// The message of a check that has failed in finished steps since the last call.
  virtual std::optional<std::uint32_t> take_failure() = 0;
};

/// What one engine keeps for its kind of device. Thread-safe. It outlives its executors.
class Backend {
 public:
  virtual ~Backend() = default;

  /// `workspace` is that of the executor's context, and outlives it.
  virtual std::unique_ptr<Executor> create_executor(Workspace& workspace) const = 0;
  /// Called before the weights are saved. A backend that has released the pages of weights that it repacked
  /// must write their plain bytes back.
  virtual void restore_weights() const {}
};

/// The weights that the CPU replaces by packed forms, each with a hash of what decides those forms.
Weights::Uses cpu_weight_uses(const plan::Plan& plan);

// `plan` is validated, and outlives the backend. So do the weights.
std::unique_ptr<Backend> make_cpu_backend(const plan::Plan& plan, const Weights& weights, int threads);
std::unique_ptr<Backend> make_cuda_backend(const plan::Plan& plan, std::span<const std::byte> code,
                                           std::shared_ptr<const gpu::Context> context);

}  // namespace stoker::runtime
