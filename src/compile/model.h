#pragma once

#include <stoker/network.h>
#include <stoker/tensor.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "ir/graph.h"

namespace stoker::compile {

/// One tensor of a call to a `Module`.
struct Argument {
  std::string name;
  Tensor tensor;
  /// The axes that the graph should leave symbolic.
  std::vector<int> varying_axes;
  /// The tensor will be cast to the model's own type.
  bool is_converted = false;
};

/// A model file of any format. Thread-safe.
class Model {
 public:
  virtual ~Model() = default;

  /// The inputs that a call by position gives.
  virtual std::vector<std::string> input_names() const = 0;
  virtual std::shared_ptr<ir::Graph> import(const ParseOptions& options) const = 0;
  /// The graph for one kind of call. An argument that is not among its inputs has decided its structure, and
  /// the graph holds only for that value. The arguments' work on any stream must be finished.
  virtual std::shared_ptr<ir::Graph> specialize(std::span<const Argument> arguments) const = 0;
};

/// Recognises the format. `file` is where the bytes came from, or empty.
std::unique_ptr<Model> open_model(Bytes bytes, const std::filesystem::path& file = {});

inline std::unique_ptr<Model> open_model(const std::filesystem::path& file) {
  return open_model(map_file(file), file);
}

std::unique_ptr<Model> open_onnx_model(Bytes bytes, const std::filesystem::path& file);

/// A tensor's dense elements, on the host.
Bytes bytes_of(const Tensor& tensor);

}  // namespace stoker::compile
