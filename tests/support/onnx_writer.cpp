#include "support/onnx_writer.h"

#include <protozero/pbf_writer.hpp>
#include <span>

// The field numbers are those of onnx.proto.

namespace stoker::test {

using protozero::pbf_writer;

OnnxWriter& OnnxWriter::input(const std::string& name, Type type, const std::vector<Dimension>& shape) {
  std::string dimensions;
  for (const Dimension& dimension : shape) {
    pbf_writer list(dimensions);
    pbf_writer entry(list, 1);
    if (const int* size = std::get_if<int>(&dimension)) {
      entry.add_int64(1, *size);
    } else {
      entry.add_string(2, std::get<std::string>(dimension));
    }
  }
  pbf_writer graph(graph_);
  pbf_writer value(graph, 11);
  value.add_string(1, name);
  pbf_writer value_type(value, 2);
  pbf_writer tensor_type(value_type, 1);
  tensor_type.add_int32(1, static_cast<int>(type));
  tensor_type.add_message(2, dimensions);
  return *this;
}

OnnxWriter& OnnxWriter::node(const std::string& op, const std::vector<std::string>& inputs,
                             const std::string& output) {
  pbf_writer graph(graph_);
  pbf_writer node(graph, 1);
  for (const std::string& input : inputs) node.add_string(1, input);
  node.add_string(2, output);
  node.add_string(3, "make_" + output);
  node.add_string(4, op);
  return *this;
}

OnnxWriter& OnnxWriter::output(const std::string& name) {
  pbf_writer graph(graph_);
  pbf_writer(graph, 12).add_string(1, name);
  return *this;
}

std::vector<std::byte> OnnxWriter::finish() const {
  std::string text;
  pbf_writer model(text);
  model.add_int64(1, 8);
  model.add_message(7, graph_);
  pbf_writer(model, 8).add_int64(2, 18);
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

std::vector<std::byte> add_relu_model() {
  return OnnxWriter()
      .input("a", OnnxWriter::Type::fp32, {"batch", 3})
      .input("b", OnnxWriter::Type::fp32, {"batch", 3})
      .node("Add", {"a", "b"}, "sum")
      .node("Relu", {"sum"}, "y")
      .output("y")
      .finish();
}

}  // namespace stoker::test
