#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <stoker/build_options.h>
#include <stoker/reader.h>
#include <stoker/tensor.h>

namespace stoker {

/// A model file, opened without shapes. It builds an engine for each kind of call and keeps the latest few.
/// A dimension that changes becomes symbolic, so a second size costs one more build and a third costs none.
/// Threads may share it. Copies share the engines.
///
/// Inputs may be on the host or on the module's device. Outputs are on the module's device if any input is,
/// and otherwise on the host. Each call waits for its results.
class STOKER_API Module {
 public:
  /// The format is recognised by content. Bytes are copied. `options.shapes` and `options.gpu` must be empty.
  static Module load(const std::filesystem::path& path, const BuildOptions& options = {});
  static Module load(std::span<const std::byte> bytes, const BuildOptions& options = {});
  static Module load(Reader& reader, const BuildOptions& options = {});

  /// Takes the inputs by name, and gives the outputs in the model's order.
  NamedTensors run(const NamedTensors& inputs, Stream stream = nullptr) const;
  /// Takes the inputs in the model's order. A model with several outputs is an error.
  Tensor forward(const std::vector<Tensor>& inputs, Stream stream = nullptr) const;

  const std::vector<std::string>& input_names() const;
  Device device() const;
  /// How many engines it has built so far.
  int build_count() const;

 private:
  class State;
  explicit Module(std::shared_ptr<State> state) : state_(std::move(state)) {}
  State& state() const;

  std::shared_ptr<State> state_;
};

}  // namespace stoker
