#pragma once

#include <stoker/plan_info.h>

#include <memory>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "plan/file.h"
#include "plan/image.h"
#include "plan/shape_program.h"
#include "runtime/backend.h"
#include "runtime/device_handle.h"
#include "runtime/weights.h"

namespace stoker::runtime {

/// A validated plan, with its weights on a device once `place` and `start` have been called.
class EngineState {
 public:
  /// The image's weights are kept, to save from, until the engine is started.
  explicit EngineState(plan::Image image);
  ~EngineState();
  EngineState(const EngineState&) = delete;
  EngineState& operator=(const EngineState&) = delete;

  /// Takes the device, which must suit the plan, and gives its memory for the weights, to be filled. With a
  /// store, that is for those of the image's weights that the store lacks, and the engine cannot be saved.
  std::span<std::byte> place(Device device, WeightStore* store = nullptr);
  /// Makes the engine ready to run, once the weights are in place. 0 threads means the plan's own number.
  void start(int threads);

  const plan::Plan& plan() const { return plan_; }
  const plan::ShapeProgram& program() const { return program_; }
  const PlanInfo& info() const { return info_; }
  std::optional<int> find_binding(std::string_view name) const;
  /// The plan's outermost checks that the inputs' shapes decide, and its other outermost actions.
  std::span<const plan::Check* const> shape_checks() const { return shape_checks_; }
  std::span<const plan::Action* const> actions() const { return actions_; }

  bool can_run() const { return backend_ != nullptr; }
  /// An error where the engine has none.
  const DeviceHandle& device() const;
  const Backend& backend() const { return *backend_; }
  const Weights& weights() const { return weights_; }

  /// Fills a chunk from the weights that came with the image.
  void gather_weights(std::uint64_t offset, std::span<std::byte> chunk) const;
  std::span<const std::filesystem::path> sources() const { return image_.sources; }
  std::uint64_t file_bytes() const;
  void write(const ByteSink& sink) const;

 private:
  plan::Image image_;
  const plan::Plan& plan_;
  plan::ShapeProgram program_;
  PlanInfo info_;
  std::unordered_map<std::string_view, int> binding_indices_;
  std::vector<const plan::Check*> shape_checks_;
  std::vector<const plan::Action*> actions_;

  std::optional<DeviceHandle> device_;
  Weights weights_;
  std::unique_ptr<Backend> backend_;
};

}  // namespace stoker::runtime
