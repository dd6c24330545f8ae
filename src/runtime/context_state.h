#pragma once

#include <stoker/context.h>

#include <atomic>
#include <memory>
#include <optional>
#include <vector>

#include "runtime/engine_state.h"
#include "runtime/interpreter.h"
#include "runtime/pool.h"
#include "runtime/shapes.h"
#include "runtime/stream_order.h"
#include "runtime/workspace.h"

namespace stoker::runtime {

/// What `Context` and `IoBinding` share. A run is: `Use`, `begin`, `set_shapes`, `bind` for each binding,
/// `run`, `copy_result` for each output that is sized by data, and perhaps `wait`.
class ContextState {
 public:
  /// One thread's turn with the context, with its GPU current. All but `engine` and `cancel` need one.
  class Use {
   public:
    explicit Use(ContextState& context);
    ~Use();
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    ContextState& context_;
    std::optional<gpu::ContextScope> scope_;
  };

  /// The engine's device must be current.
  ContextState(std::shared_ptr<const EngineState> engine, const ContextOptions& options);
  ~ContextState();

  const std::shared_ptr<const EngineState>& engine() const { return engine_; }
  const Shapes& shapes() const { return shapes_; }
  const Workspace& workspace() const { return workspace_; }
  /// Whether `shapes` are those of a run that has ended well.
  bool has_results() const { return has_results_; }
  /// For outputs on the engine's device, or on the host.
  Pool& pool(Device device);

  /// Starts a run. `uncapturable` names what about it rules out a capture of the stream, if anything does.
  void begin(Stream stream, const char* uncapturable = nullptr);
  bool is_capturing(Stream stream) const { return order_.is_capturing(stream); }
  void set_shapes(const InputShapes& shapes);
  /// Takes memory that the engine's device must be able to address.
  void bind(int binding, const void* pointer);
  /// Takes memory that a GPU copies from or to: the host's.
  void bind_copied(int binding, const void* pointer);
  /// Checks that the engine's device can address a binding's memory, and gives its address there.
  std::byte* reach(int binding, const void* pointer);
  void run(Stream stream, std::vector<double>* times = nullptr);
  void copy_result(int binding, void* to, std::int64_t room, Stream stream);
  /// Copies the number of rows of a counted output.
  void copy_count(int binding, void* to, Stream stream);
  /// An output's shape in the latest run. For a counted one it waits for that run.
  Shape result_shape(int binding);
  /// How many runs have been started.
  std::uint64_t run_number() const { return run_number_; }
  void wait(Stream stream);

  void prepare();
  void check() { interpreter_->check(); }
  void cancel() { interpreter_->cancel(); }
  void trim();

 private:
  /// The caller's memory for one binding.
  struct Slot {
    std::uint32_t buffer;
    std::int64_t bytes = 0;
    std::byte* address = nullptr;
    bool is_staged = false;
    /// The last pointer that was found fit, and its address on the device.
    const void* checked = nullptr;
    std::byte* checked_address = nullptr;
  };

  void place(int binding, std::byte* address, bool is_staged);
  void check_overlaps();

  std::shared_ptr<const EngineState> engine_;
  const DeviceHandle& device_;
  std::atomic<bool> is_in_use_ = false;
  Shapes shapes_;
  StreamOrder order_;
  Workspace workspace_;
  std::optional<Interpreter> interpreter_;
  std::shared_ptr<Pool> device_pool_, host_pool_;

  std::vector<Slot> slots_;
  /// The bindings, in the order of their addresses as of the last check.
  std::vector<int> by_address_;
  /// On the host, by binding, where any output is counted.
  std::shared_ptr<std::byte> counts_;
  std::uint64_t run_number_ = 0;
  bool may_overlap_ = true;
  bool has_waited_ = false;
  bool has_results_ = false;
};

}  // namespace stoker::runtime
