#pragma once

#include "base/error.h"
#include "import/onnx/import.h"
#include "import/onnx/proto.h"

namespace stoker::onnx {

inline std::string describe(const proto::Node& node) {
  return fmt::format("node \"{}\" ({}{}{})", node.label(), node.domain, node.domain.empty() ? "" : ".",
                     node.op_type);
}

/// `with_context`, except that a `NeedsValues` stays one.
template <class Where, class Work>
decltype(auto) in_context(Where where, Work work) {
  try {
    return work();
  } catch (const NeedsValues& need) {
    throw NeedsValues(fmt::format("{}: {}", where(), need.what()), need.inputs);
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", where(), error.what());
  }
}

}  // namespace stoker::onnx
