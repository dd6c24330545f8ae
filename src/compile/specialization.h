#pragma once

#include <stoker/build_options.h>
#include <stoker/engine.h>
#include <stoker/io_binding.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compile/model.h"
#include "runtime/weights.h"

namespace stoker::compile {

/// A module's program for one kind of call, with a context for each thread that has run its engine at once.
class Specialization {
 public:
  /// Builds the program that a model gave for a call of this form and these leaves.
  Specialization(Program program, std::string form, std::span<const Leaf> leaves, const BuildOptions& options,
                 runtime::WeightStore& weights);

  /// Without its graph.
  const Program& program() const { return program_; }
  bool has_engine() const { return engine_.has_value(); }

  /// Whether the call has its form, and the tensors that decided its structure.
  bool is_of_kind(const FlatCall& call, Stream stream) const;

  // These take calls of its kind.

  /// Whether the call has its fixed dimensions and numbers. A run may still throw a `runtime::WrongShape`.
  bool fits(const FlatCall& call) const;
  /// Marks the dimensions and numbers that differ from its fixed ones, and those that are symbolic.
  void mark_varying(std::span<Leaf> leaves) const;
  NamedTensors run(const FlatCall& call, Stream stream);

  /// For the module's choice of which one to drop.
  std::atomic<std::uint64_t> last_use = 0;

 private:
  struct Parameter {
    std::string name;
    Shape dims;
    /// For one that is no input of the engine. A tensor is a copy.
    std::optional<Value> value;
  };

  IoBinding take_binding();
  void give_back(IoBinding binding);
  void bind(IoBinding& binding, const FlatCall& call) const;

  Program program_;
  std::string form_;
  std::optional<Engine> engine_;
  /// One for each leaf.
  std::vector<Parameter> parameters_;
  std::mutex mutex_;
  std::vector<IoBinding> idle_;
};

}  // namespace stoker::compile
