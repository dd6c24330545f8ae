#pragma once

#include <stoker/network.h>
#include <stoker/tensor.h>

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/file.h"
#include "compile/call.h"
#include "compile/recipe.h"
#include "import/torch/archive.h"
#include "ir/graph.h"

namespace stoker::compile {

/// What a model does for one kind of call.
struct Program {
  /// Its inputs are leaves of the call, by name. A leaf that is not among them has decided its structure, and
  /// it holds only for that value. With no outputs and no checks, nothing is run.
  std::shared_ptr<ir::Graph> graph;
  Recipe result;
  /// New values for `Call::state`. They are made from the last `state_outputs` outputs.
  std::vector<std::pair<std::string, Recipe>> changes;
  std::size_t state_outputs = 0;
  /// The rest of the call depends on `result` in a way that no graph can express. The call is made again with
  /// that as one more of its `answers`.
  bool is_question = false;
  /// It has taken some data to be typical, in place of a question, and its run fails where that is wrong.
  bool has_guesses = false;
};

/// A model file of any format. Thread-safe.
class Model {
 public:
  /// `file` is what it has mapped, or empty.
  explicit Model(const std::filesystem::path& file);
  virtual ~Model() = default;

  /// Those that its weights lie in.
  virtual std::span<const FileStamp> files() const { return stamps_; }
  /// Fails if one of them has been overwritten.
  void expect_unchanged() const;

  virtual std::vector<std::string> method_names() const { return {"forward"}; }
  /// The inputs that a call of `forward` gives by position.
  virtual std::vector<std::string> input_names() const = 0;
  /// The graph of `forward`, for `build` and `Network::parse`.
  virtual std::shared_ptr<ir::Graph> import(const ParseOptions& options) const = 0;

  /// Adds arguments that are given by position to the call's, and converts any that the method takes as
  /// another kind. Every call comes here, so checks that can wait for `specialize` should.
  virtual void bind(Call& call, std::span<const Value> positional) const = 0;
  /// `leaves` are those of the bound call. Their work on any stream must be finished.
  virtual Program specialize(const Call& call, std::span<const Leaf> leaves) const = 0;

 private:
  std::vector<FileStamp> stamps_;
};

/// For a model that has no other method: any call but that of `forward` is an error.
void expect_forward(const Call& call);

/// Recognises the format. `file` is where the bytes came from, or empty.
std::unique_ptr<Model> open_model(Bytes bytes, const std::filesystem::path& file = {});

inline std::unique_ptr<Model> open_model(const std::filesystem::path& file) {
  return open_model(map_file(file), file);
}

std::unique_ptr<Model> open_onnx_model(Bytes bytes, const std::filesystem::path& file);
std::unique_ptr<Model> open_torchscript_model(const torch::Archive& archive,
                                              const std::filesystem::path& file);
std::unique_ptr<Model> open_exported_model(const torch::Archive& archive, const std::filesystem::path& file);

/// A tensor's dense elements, on the host.
Bytes bytes_of(const Tensor& tensor);

}  // namespace stoker::compile
