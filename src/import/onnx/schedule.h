#pragma once

#include "import/onnx/proto.h"

namespace stoker::onnx {

/// The nodes that `wanted` depends on, short of the `given` names, each after those that it uses. The file's
/// order is kept where it allows that.
std::vector<const proto::Node*> schedule(const proto::Graph& graph, const proto::Names& given,
                                         const proto::Names& wanted);

}  // namespace stoker::onnx
