#pragma once

// Between a call's values and those that PyTorch code is imported on.

#include <map>
#include <span>
#include <string>
#include <utility>

#include "compile/model.h"
#include "import/torch/tracer.h"

namespace stoker::compile {

/// Makes a graph's inputs from a call's leaves. A number that does not vary is a constant.
class TorchInputs {
 public:
  /// A converted leaf that is a float is taken to be of `float_type`.
  TorchInputs(torch::Tracer& tracer, std::span<const Leaf> leaves, DataType float_type = DataType::fp32)
      : tracer_(tracer), leaves_(leaves), float_type_(float_type) {}

  /// Takes the call's arguments and then its state, in their order.
  torch::Value convert(const Value& value);

 private:
  torch::Value convert(const Leaf& leaf);
  ir::Edge add_input(const Leaf& leaf, DataType type);

  torch::Tracer& tracer_;
  std::span<const Leaf> leaves_;
  DataType float_type_;
  /// Tensors that vary along one axis, and have one size there now, are taken to stay equal there.
  std::map<std::pair<int, std::int64_t>, Dim> shared_sizes_;
};

/// None, a bool, a number or a string, as a constant.
torch::Value to_torch_constant(const Value& value);

/// Adds the outputs that `result` needs to the outermost graph, named `name`, "name[0]", "name[key]" and so
/// on. With `wants_tensors`, known numbers are outputs too.
Recipe add_outputs(torch::Tracer& tracer, const torch::Value& result, const std::string& name,
                   bool wants_tensors);

/// Adds the outputs for a call's result and then for its changes. The program has no `graph` yet.
Program program_of(torch::Tracer& tracer, const torch::Outcome& outcome, bool wants_tensors);

}  // namespace stoker::compile
