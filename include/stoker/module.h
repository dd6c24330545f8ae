#pragma once

#include <concepts>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <stoker/build_options.h>
#include <stoker/reader.h>
#include <stoker/tensor.h>
#include <stoker/value.h>

namespace stoker {

/// A model file, opened without shapes. It builds an engine for each kind of call and keeps the latest few.
/// A dimension or a number that changes becomes symbolic, so a second size costs one more build and a third
/// costs none. Threads may share it. Copies share the engines, and any attributes that its methods change.
///
/// Inputs may be on the host or on the module's device, and are never written to. Outputs are on the module's
/// device if any input is, and otherwise on the host. Each call waits for its results.
class STOKER_API Module {
 public:
  /// The format is recognised by content. Bytes are copied. `options.shapes` and `options.gpu` must be empty.
  static Module load(const std::filesystem::path& path, const BuildOptions& options = {});
  static Module load(std::span<const std::byte> bytes, const BuildOptions& options = {});
  static Module load(Reader& reader, const BuildOptions& options = {});

  /// Takes the inputs by name, and gives the outputs in the model's order, each number as a tensor.
  NamedTensors run(const NamedTensors& inputs, Stream stream = nullptr) const;
  /// The same, for inputs of any kind.
  NamedTensors run_values(NamedValues inputs, Stream stream = nullptr) const;

  /// Takes tensors in the model's order. Any result but one tensor is an error: `call` gives those.
  Tensor forward(const std::vector<Tensor>& inputs, Stream stream = nullptr) const;
  template <std::same_as<Tensor> T>
  Tensor forward(std::initializer_list<T> inputs, Stream stream = nullptr) const {
    return forward(std::vector<Tensor>(inputs), stream);
  }

  /// The same as `call("forward", ...)`.
  Value forward(const Values& arguments, NamedValues keywords = {}, Stream stream = nullptr) const {
    return call("forward", arguments, std::move(keywords), stream);
  }
  Value forward(std::initializer_list<Value> arguments, NamedValues keywords = {},
                Stream stream = nullptr) const {
    return call("forward", arguments, std::move(keywords), stream);
  }

  /// Calls one of `method_names`. An ONNX model gives one output alone, and several as a tuple.
  Value call(std::string_view method, const Values& arguments = {}, NamedValues keywords = {},
             Stream stream = nullptr) const;
  /// Calls a method of an object of one of the model's classes. `object` takes the method's changes.
  Value call_on(Value& object, std::string_view method, const Values& arguments = {},
                NamedValues keywords = {}, Stream stream = nullptr) const;

  std::vector<std::string> method_names() const;
  /// Those of `forward`.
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
