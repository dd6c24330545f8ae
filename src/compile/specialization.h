#pragma once

#include <stoker/engine.h>
#include <stoker/io_binding.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compile/model.h"

namespace stoker::compile {

/// A module's engine for one kind of call, with a context for each thread that has run it at once.
class Specialization {
 public:
  /// `engine` was built from `Model::specialize(arguments)`.
  Specialization(Engine engine, std::span<const Argument> arguments);

  /// Whether the inputs have its names, types and ranks, and the values that decided its structure.
  bool is_of_kind(const NamedTensors& inputs, Stream stream) const;

  // These take inputs of its kind.

  /// Whether the inputs have its fixed dimensions. A run may still refuse them as a `runtime::WrongShape`.
  bool fits(const NamedTensors& inputs) const;
  /// Adds the axes in which the arguments differ from its fixed dimensions, and those that are symbolic.
  void mark_varying(std::span<Argument> arguments) const;
  NamedTensors run(const NamedTensors& inputs, Stream stream);

  /// For the module's choice of which one to drop.
  std::atomic<std::uint64_t> last_use = 0;

 private:
  struct Parameter {
    std::string name;
    DataType type;
    Shape dims;
    /// For one that is no input of the engine.
    std::optional<Bytes> value;
  };

  const Parameter* find(std::string_view name) const;
  IoBinding take_binding();

  Engine engine_;
  std::vector<Parameter> parameters_;
  std::mutex mutex_;
  std::vector<IoBinding> idle_;
};

}  // namespace stoker::compile
