#pragma once

#include <string>
#include <vector>

#include "import/torch/tracer.h"

namespace stoker::compile {

/// A PyTorch model's state in a plan: ports that a context carries from each run to the next. A context
/// starts with zeros, so one more of them tells the first run to take the file's values instead.
class HeldState {
 public:
  explicit HeldState(torch::Tracer& tracer) : tracer_(tracer) {}

  /// What stands for an attribute whose value in the file is `stored`.
  torch::Value hold(const std::string& path, const torch::Value& stored);
  /// Takes an attribute's value after the call. One that has changed its kind, type or shape is an error.
  void update(const std::string& path, const torch::Value& next);
  /// Adds the outputs, which must be the graph's last.
  void finish();

 private:
  struct Attribute {
    std::string path;
    /// All that is not in its edges, as text.
    std::string form;
    /// Its tensors and numbers.
    ir::Edges edges;
  };

  Attribute take_apart(const std::string& path, const torch::Value& value);

  torch::Tracer& tracer_;
  ir::Edge has_run_;
  std::vector<Attribute> attributes_;
};

}  // namespace stoker::compile
