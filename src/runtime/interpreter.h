#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "plan/access.h"
#include "runtime/engine_state.h"
#include "runtime/shapes.h"
#include "runtime/workspace.h"

namespace stoker::runtime {

/// Steps through a plan's actions for one context.
class Interpreter {
 public:
  Interpreter(const EngineState& engine, Shapes& shapes, Workspace& workspace);

  /// With `times`, adds each step's microseconds to its place there.
  void run(Stream stream, std::vector<double>* times);
  /// Prepares the stretches that come before the first action that depends on a run.
  void prepare();
  /// Throws the failure of a check in a finished step.
  void check();
  /// Thread-safe.
  void cancel() { is_cancelled_ = true; }

 private:
  Frame frame() const {
    return {shapes_.symbols(), shapes_.values(), workspace_.addresses(), workspace_.scratch()};
  }
  std::int64_t bytes_of(std::uint32_t buffer) const {
    return shapes_[engine_.plan().buffers()->Get(buffer)->bytes()];
  }
  const plan::Actions& taken_branch(const plan::If& branch) const;
  /// False where it can go no further.
  bool prepare(const plan::Action& action);

  void perform(const plan::Action& action);
  void perform(const plan::Run& run);
  void perform(const plan::Check& check) const;
  void perform(const plan::ReadSymbols& read);
  void perform(const plan::SetSymbols& set);
  void perform(const plan::Allocate& allocate);
  void perform(const plan::Copy& copy);
  void perform(const plan::Append& append);
  void perform(const plan::While& loop);
  void profile(std::uint32_t stretch);

  const EngineState& engine_;
  const DeviceHandle& device_;
  Shapes& shapes_;
  Workspace& workspace_;
  std::unique_ptr<Executor> executor_;
  std::atomic<bool> is_cancelled_ = false;
  /// Room for a value of each symbol: where the device writes them, and where they are gathered.
  std::shared_ptr<std::byte> readback_;
  std::vector<std::int64_t> gathered_;

  // Of the run in progress.
  Stream stream_ = nullptr;
  std::vector<double>* times_ = nullptr;
};

}  // namespace stoker::runtime
