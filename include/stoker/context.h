#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <stoker/types.h>

namespace stoker {

class Engine;
namespace runtime {
class ContextState;
}

/// A parameter that takes pointers of any type in braces, a vector, an array or a span. It copies nothing.
template <class Pointer>
class Pointers {
 public:
  Pointers() = default;
  Pointers(std::initializer_list<Pointer> list) : Pointers(std::span(list.begin(), list.size())) {}
  template <class List>
    requires requires(const List& list) {
      { *std::data(list) } -> std::convertible_to<Pointer>;
      requires std::is_pointer_v<std::remove_cvref_t<decltype(*std::data(list))>>;
    }
  Pointers(const List& list) : data_(std::data(list)), size_(std::size(list)) {}

  std::size_t size() const { return size_; }
  Pointer operator[](std::size_t index) const {
    Pointer pointer = nullptr;
    std::memcpy(static_cast<void*>(&pointer), static_cast<const char*>(data_) + index * sizeof pointer,
                sizeof pointer);
    return pointer;
  }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
};

using InputPointers = Pointers<const void*>;
using OutputPointers = Pointers<void*>;

/// A parameter that takes a batch size, or each input's shape, or nothing where no dimension varies. A batch
/// size sets the first dimension of every input in which that varies. It copies nothing.
class InputShapes {
 public:
  InputShapes() = default;
  InputShapes(std::int64_t batch) : batch_(batch) {}
  InputShapes(std::span<const Shape> shapes) : shapes_(shapes) {}
  InputShapes(const std::vector<Shape>& shapes) : shapes_(shapes) {}
  InputShapes(std::initializer_list<Shape> shapes) : shapes_(std::span(shapes.begin(), shapes.size())) {}

  std::optional<std::int64_t> batch() const { return batch_; }
  std::optional<std::span<const Shape>> shapes() const { return shapes_; }

 private:
  std::optional<std::int64_t> batch_;
  std::optional<std::span<const Shape>> shapes_;
};

struct ContextOptions {
  /// The caller's memory to work in, on the engine's device and aligned to 256 bytes. Contexts that never
  /// run at the same time may share it. By default the context allocates its own.
  void* scratch = nullptr;
  std::size_t scratch_bytes = 0;
  /// The most memory that the context may allocate to work in. A run that needs more is an `out_of_memory`
  /// error.
  std::optional<std::size_t> memory_limit;
};

/// What one caller needs to run an engine, which it keeps alive. Any thread may use it, one at a time: two
/// at once is an error. Its runs happen in order, even on different streams, and an error leaves it usable.
/// Its destructor waits for the runs that are queued.
class STOKER_API Context {
 public:
  explicit Context(std::shared_ptr<runtime::ContextState> state) : state_(std::move(state)) {}
  Context(Context&&) = default;
  Context& operator=(Context&&) = default;

  /// Queues a run on `stream`. The CPU finishes it at once.
  ///
  /// The pointers go in the bindings' order, to dense buffers that the engine's device can address, aligned
  /// to their elements. No output may overlap another buffer. An output that is sized by data needs room
  /// for the maximum of its range.
  void infer_async(InputPointers inputs, OutputPointers outputs, Stream stream = nullptr,
                   const InputShapes& shapes = {});
  /// The same, and then waits for `stream` and calls `check`.
  void infer(InputPointers inputs, OutputPointers outputs, Stream stream = nullptr,
             const InputShapes& shapes = {});
  /// Runs as `infer` does, and gives the microseconds that each of `PlanInfo::steps` adds to the run.
  std::vector<double> profile(InputPointers inputs, OutputPointers outputs, Stream stream = nullptr,
                              const InputShapes& shapes = {});

  /// A dimension that depends on data is its bound where that is counted on the device, and otherwise
  /// `dynamic`.
  std::vector<Shape> output_shapes(const InputShapes& shapes = {});
  /// The shapes that the latest run gave, with the dimensions that depend on data. It may wait for that run.
  std::vector<Shape> last_output_shapes();
  /// The scratch that a run with these shapes needs.
  std::size_t scratch_bytes(const InputShapes& shapes = {});

  /// Does the work that the first run with these shapes would do, as far as that does not depend on data.
  void prepare(const InputShapes& shapes = {});
  /// Throws a `run_failed` error if a check in the model has failed in a run that has finished. Call it
  /// after your own wait.
  void check();
  /// Makes the run that is in a loop now end with a `cancelled` error. Any thread may call it at any time.
  void cancel();
  /// Waits for the queued runs, and frees the memory that has grown with them.
  void trim();

  Engine engine() const;
  bool is_async() const;

 private:
  friend class IoBinding;

  const std::shared_ptr<runtime::ContextState>& state() const;

  std::shared_ptr<runtime::ContextState> state_;
};

}  // namespace stoker
