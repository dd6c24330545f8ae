#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace stoker::test {

/// Writes a small ONNX model, for tests of what surrounds the importer.
class OnnxWriter {
 public:
  enum class Type : std::uint8_t { fp32 = 1, int64 = 7 };
  /// A size or a name.
  using Dimension = std::variant<int, std::string>;

  OnnxWriter& input(const std::string& name, Type type, const std::vector<Dimension>& shape);
  OnnxWriter& node(const std::string& op, const std::vector<std::string>& inputs, const std::string& output);
  OnnxWriter& output(const std::string& name);
  std::vector<std::byte> finish() const;

 private:
  std::string graph_;
};

/// "sum" = a + b, and "y" = relu(sum), where both inputs are fp32 [batch, 3].
std::vector<std::byte> add_relu_model();

}  // namespace stoker::test
