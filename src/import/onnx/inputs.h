#pragma once

#include <map>
#include <string>

#include "import/onnx/import.h"
#include "import/onnx/scope.h"

namespace stoker::onnx {

/// Adds a graph's inputs, with the shapes that the model and the options give them together.
class InputMaker {
 public:
  /// A name in the options that is not among `inputs` is an error.
  InputMaker(ir::Graph& graph, const std::vector<Declaration>& inputs, const ImportOptions& options);

  /// Whether the options say anything of this input.
  bool is_mentioned(const Declaration& input) const;
  Value make(const Declaration& input);

 private:
  struct Extent {
    std::int64_t min, opt, max;
    auto operator<=>(const Extent&) const = default;
  };

  void note_range(const Declaration& input, const ShapeRange& range);
  Dim dimension(const Declaration& input, int axis, const Extent& extent);
  Dims ranged_shape(const Declaration& input, const ShapeRange& range);
  Dims declared_shape(const Declaration& input);
  ir::Edge from_example(const Declaration& input, const std::string& name, const Example& example);
  Value from_examples(const Declaration& input, const std::vector<Example>& examples);

  ir::Graph& graph_;
  const ImportOptions& options_;
  /// The range that any input states for a named dimension, which holds for those that state none.
  std::map<std::string, Extent> stated_;
  std::map<std::pair<std::string, Extent>, Dim> symbols_;
};

}  // namespace stoker::onnx
