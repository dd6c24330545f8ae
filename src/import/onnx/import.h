#pragma once

// Reads ONNX models into the IR. The graph's constants share the file's bytes: no weight is copied.
//
// A graph's ports are tensors, so sequences and optionals cross its edge as follows.
//   - A sequence input of n tensors is the n inputs "NAME[0]", "NAME[1]" and so on.
//   - A sequence output is the two outputs "NAME[data]", all its elements end to end, and "NAME[shapes]", an
//     int64 matrix with a row for each tensor, padded on the right with -1.
//   - An optional is what it holds, or no port at all where it is empty.

#include <stoker/error.h>
#include <stoker/types.h>

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "ir/graph.h"

namespace stoker::onnx {

/// Whether these bytes start as an ONNX model does. It reads a few fields, whatever the file's size.
bool is_model(std::span<const std::byte> bytes);

/// An input or output as the model declares it.
struct Declaration {
  std::string name;
  std::optional<DataType> type;
  /// With `dynamic` for each dimension that is not fixed. Missing where even the rank is unknown.
  std::optional<Shape> shape;
  /// For each dimension, its name or "".
  std::vector<std::string> dimension_names;
  bool is_sequence = false;
  bool is_optional = false;
  /// An initializer stands in for this input unless the options name it.
  bool has_default = false;
};

/// A tensor that a caller has in hand.
struct Example {
  DataType type;
  Shape shape;
  /// The axes that become symbols, with their size in `shape` as the optimum. Axes that the model fixes stay
  /// fixed. Those that have the same name in the model and the same size here share a symbol.
  std::vector<int> varying_axes;
  /// Dense elements. With them the tensor is a constant, and is not among the graph's inputs.
  std::optional<Bytes> value;
};

struct ImportOptions {
  /// One shape or a range, by input name. A dynamic dimension that is left out takes any size.
  std::map<std::string, ShapeRange> shapes;
  /// In place of `shapes`, what a call passes, by input name: one tensor, any number for a sequence, or none
  /// for an empty optional. Each is checked against the model's declaration.
  std::map<std::string, std::vector<Example>> examples;
  /// Tensors that take the place of the model's inputs, and of its outputs. What the outputs do not need is
  /// left out. An inner tensor that becomes an input has the type and shape that the model gives it.
  std::vector<std::string> inputs, outputs;
};

/// The graph's structure depends on the values of these inputs, as it does on a reduction's axes. Importing
/// again with their `Example::value` gets past it, though it may then ask for others.
class NeedsValues : public Error {
 public:
  NeedsValues(const std::string& message, std::vector<std::string> inputs)
      : Error(ErrorCode::unsupported, message), inputs(std::move(inputs)) {}

  std::vector<std::string> inputs;
};

/// A parsed model. It is immutable and cheap to copy, and any threads may import it any number of times.
class Model {
 public:
  /// `file` is where the bytes came from: errors name it, and external data must lie in its folder. Leave it
  /// empty for bytes from elsewhere, which then may have no external data.
  explicit Model(Bytes bytes, const std::filesystem::path& file = {});

  const std::vector<Declaration>& inputs() const;
  const std::vector<Declaration>& outputs() const;

  /// Its own file, if it has one, and those of its external data.
  std::span<const FileStamp> files() const;
  std::shared_ptr<ir::Graph> import(const ImportOptions& options = {}) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace stoker::onnx
