#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include <stoker/context.h>
#include <stoker/tensor.h>

namespace stoker {

/// Named inputs and outputs, bound once and run many times. It keeps its context and its tensors alive.
///
/// A tensor may be on any device. One that is not on the engine's, or has strides, is copied at each run.
/// Strides on a GPU are refused. Binding a name again replaces its tensor.
class STOKER_API IoBinding {
 public:
  explicit IoBinding(Context& context);
  ~IoBinding();
  IoBinding(IoBinding&&) noexcept;
  IoBinding& operator=(IoBinding&&) noexcept;

  /// Each run reads what the tensor holds then.
  void bind_input(std::string_view name, Tensor tensor);
  /// The caller's buffer, with the output's shape. For an output that is sized by data it may be any dense
  /// tensor with enough room, and `outputs` gives a view of its start.
  void bind_output(std::string_view name, Tensor tensor);
  /// Each run allocates the output on `device`. One that is not bound is allocated on the engine's device.
  void bind_output(std::string_view name, Device device);
  /// For an output with a `counted_axis`: each run leaves its number of rows in this int64, on the stream.
  void bind_count(std::string_view name, Tensor count);
  void clear_inputs();
  void clear_outputs();

  /// Queues a run on `stream`. A copy from or to memory that is not pinned may wait. The run can be captured
  /// in a CUDA graph only where every input and output is a tensor on the engine's device.
  void run_async(Stream stream = nullptr);
  /// The same, and then waits for `stream` and calls `Context::check`.
  void run(Stream stream = nullptr);
  /// Runs as `Context::profile` does.
  std::vector<double> profile(Stream stream = nullptr);

  /// The outputs of the latest run, in the model's order. Those that the run allocated are the holder's: they
  /// outlive later runs, the binding and the engine. Keep them until other streams have finished with them.
  /// After `run_async`, it waits for the counts of counted outputs, and must come before the context runs
  /// again.
  NamedTensors outputs() const;

 private:
  class State;
  State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace stoker
