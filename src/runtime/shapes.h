#pragma once

#include <stoker/context.h>
#include <stoker/error.h>

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/engine_state.h"

namespace stoker::runtime {

/// Inputs' shapes that a plan cannot take. Another plan of the same model might.
class WrongShape : public Error {
 public:
  explicit WrongShape(const std::string& message) : Error(ErrorCode::invalid_argument, message) {}
};

/// The values of a plan's symbols and expressions for one set of inputs' shapes.
class Shapes {
 public:
  explicit Shapes(const EngineState& engine);

  /// Checks the shapes and works out all that follows from them. False where they were set already.
  bool set(const InputShapes& shapes) {
    if (is_set_ && are_current(shapes)) return false;
    change(shapes);
    return true;
  }
  /// Makes the next `set` report a change.
  void forget() { is_set_ = false; }

  /// Gives the symbols that a run sets the value that they start with.
  void start_run();
  /// Sets symbols during a run.
  void assign(const flatbuffers::Vector<std::uint32_t>& symbols, std::span<const std::int64_t> values);

  std::span<const std::int64_t> symbols() const { return symbols_; }
  std::span<const std::int64_t> values() const { return values_; }
  std::int64_t operator[](std::uint32_t expression) const { return values_[expression]; }

  /// A binding's shape, with `dynamic` for each dimension that is known later than `latest`.
  Shape shape(int binding, plan::Known latest = plan::Known::during_run) const;
  bool has_shape(int binding, const Shape& shape) const;
  /// The present size of a binding's elements.
  std::int64_t bytes(int binding) const;
  /// The plan's own part of the scratch.
  std::int64_t scratch_bytes() const;

 private:
  bool are_current(const InputShapes& shapes) const;
  void change(const InputShapes& shapes);
  void take_batch(std::optional<std::int64_t> batch);
  void take_shapes(std::span<const Shape> shapes);
  void check_range(const Binding& input) const;
  void check_agreement(const Binding& input) const;
  void check_sizes() const;
  const flatbuffers::Vector<std::uint32_t>& dims(int binding) const { return *dims_[binding]; }

  const EngineState& engine_;
  std::vector<const flatbuffers::Vector<std::uint32_t>*> dims_;
  std::vector<std::int64_t> symbols_, values_;
  std::vector<Shape> inputs_;
  /// How the present shapes were given, where that was not one by one.
  std::optional<std::optional<std::int64_t>> batch_;
  bool is_set_ = false;
};

}  // namespace stoker::runtime
