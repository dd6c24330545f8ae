#pragma once

#include <optional>
#include <string_view>

#include "ir/graph.h"

namespace stoker::onnx {

/// An activation that an attribute names, as in a recurrent layer.
struct NamedActivation {
  std::string_view name;
  ir::Edge (*apply)(ir::Edge x, double alpha, double beta);
  /// The defaults of the parameters that it has.
  std::optional<double> alpha, beta;
};

/// Case is ignored. An unknown name is an error.
const NamedActivation& find_activation(std::string_view name);

}  // namespace stoker::onnx
