#pragma once

#include <functional>
#include <map>

#include "import/torch/archive.h"
#include "import/torch/aten.h"
#include "import/torch/stored_tensor.h"

namespace stoker::torch {

/// Whether `torch.export.save` wrote it.
bool is_exported_program(const Archive& archive);

/// A .pt2 file. It is immutable and cheap to copy, and any threads may call it any number of times.
class ExportedProgram {
 public:
  /// Fails with a list of every operator that is not supported.
  explicit ExportedProgram(const Archive& archive);

  /// Those of `forward`: the positional ones, then the keywords.
  const std::vector<std::string>& parameter_names() const;
  /// The type of the first input that is a float, or else fp32.
  DataType float_type() const;

  /// The arguments that it was exported for, with a new input of the tracer's graph for each tensor and each
  /// dynamic number. A nested one is named as the file names it: "boxes_0". A dynamic dimension keeps the
  /// file's range, unless `shapes` narrows it.
  Arguments declared_arguments(Tracer& tracer, const std::map<std::string, ShapeRange>& shapes) const;

  /// Makes the tensor for a parameter, a buffer or a constant. It is asked once in a call for each. The call
  /// may write to it, which makes it state.
  using Load = std::function<Tensor(const std::string& name, const StoredTensor& stored)>;

  /// Arguments that differ from the exported ones in structure, type, constant value or shape are an
  /// `invalid_argument` error, or a check in the graph where their sizes are symbolic.
  Value call(Tracer& tracer, const Arguments& arguments, const Load& load) const;

 private:
  struct Contents;
  std::shared_ptr<const Contents> contents_;
};

}  // namespace stoker::torch
