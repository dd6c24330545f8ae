#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "import/torch/archive.h"
#include "import/torch/script/pickle.h"
#include "import/torch/script/syntax.h"

namespace stoker::torch::script {

/// Whether `torch.jit.save` wrote it.
bool is_script(const Archive& archive);

/// For what `torch.save` writes, as an archive or as it did before that: what the file is, and how to export
/// it.
std::optional<std::string> advice_on_checkpoint(const Archive& archive);
std::optional<std::string> advice_on_checkpoint(std::string_view bytes);

/// A TorchScript file. Each file of its code is parsed when it is first needed. Thread-safe.
class File {
 public:
  explicit File(Archive archive);

  /// The module, and the tuple that its code calls CONSTANTS.
  const Pickle& data() const { return data_; }
  const Pickle& constants() const { return constants_; }
  /// The module's.
  const std::string& class_name() const;
  /// The version of its operators.
  int version() const { return version_; }
  /// That of its first weight that is a float, or else fp32.
  DataType float_type() const;
  /// The tensors that `forward` was traced on, in the order of its arguments. Old files have none.
  std::vector<Pickle::Tensor> traced_inputs() const;

  // These take a name such as "__torch__.models.Net", and give null if it is not defined.

  const Class* find_class(std::string_view name) const;
  const Function* find_function(std::string_view name) const;

  /// The line of the user's Python that an offset was printed from, or else the printed line.
  std::string describe(const Source& source, std::size_t offset) const;

 private:
  Pickle read(std::string_view name) const;
  const Source* source_of(std::string_view name) const;

  Archive archive_;
  int version_ = 0;
  Pickle data_, constants_;
  mutable std::mutex mutex_;
  mutable std::map<std::string, std::unique_ptr<const Source>, std::less<>> sources_;
};

}  // namespace stoker::torch::script
