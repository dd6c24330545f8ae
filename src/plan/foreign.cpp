#include "plan/foreign.h"

namespace stoker::plan {

std::optional<std::string_view> foreign_advice(std::span<const std::byte> start) {
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  if (text.starts_with("ftrt") || text.starts_with("ptrt")) {
    return ": it is a TensorRT engine. Rebuild it from its ONNX file: stoker build MODEL.onnx -o MODEL.plan";
  }
  // UFF is a protobuf that starts with two integer fields. ONNX's second field is a string.
  if (text.size() > 2 && text[0] == '\x08' && text[2] == '\x10') {
    return ": it is a TensorRT UFF file. Export the model to ONNX (tf2onnx does that for TensorFlow), and "
           "then run: stoker build MODEL.onnx -o MODEL.plan";
  }
  return std::nullopt;
}

}  // namespace stoker::plan
