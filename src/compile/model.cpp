#include "compile/model.h"

#include "base/error.h"
#include "import/onnx/import.h"
#include "import/torch/export/program.h"
#include "import/torch/script/file.h"
#include "plan/file.h"
#include "plan/foreign.h"

namespace stoker::compile {
namespace {

std::string advice_on(const Bytes& bytes) {
  const std::string_view text = torch::as_text(bytes);
  if (text.empty()) return ": it is empty";
  if (plan::has_magic(bytes.view())) return ": it is a plan, which is loaded and not built";
  if (text.starts_with("version https://git-lfs"))
    return ": it is a Git LFS pointer. Fetch the file with `git lfs pull`";
  if (const auto advice = torch::script::advice_on_checkpoint(text)) return ": " + *advice;
  return std::string(plan::foreign_advice(bytes.view()).value_or(""));
}

[[noreturn]] void fail_not_a_model(std::string_view prefix, std::string_view advice) {
  fail(ErrorCode::invalid_model, "{}this is not an ONNX, TorchScript or torch.export model{}", prefix,
       advice);
}

std::unique_ptr<Model> open_archive(const torch::Archive& archive, const std::filesystem::path& file) {
  if (torch::script::is_script(archive)) return open_torchscript_model(archive, file);
  if (torch::is_exported_program(archive)) return open_exported_model(archive, file);
  fail_not_a_model("", ": " + torch::script::advice_on_checkpoint(archive).value_or(
                                  "it is a zip archive of something else"));
}

}  // namespace

Model::Model(const std::filesystem::path& file) {
  if (!file.empty()) stamps_.emplace_back(file);
}

void Model::expect_unchanged() const {
  for (const FileStamp& file : files()) file.expect_unchanged();
}

std::unique_ptr<Model> open_model(Bytes bytes, const std::filesystem::path& file) {
  const std::string prefix = file.empty() ? "" : file.string() + ": ";
  if (torch::is_archive(bytes.view())) {
    const auto open = [&] { return open_archive(torch::Archive(bytes), file); };
    return file.empty() ? open() : with_context([&] { return file.string(); }, open);
  }
  const std::string advice = advice_on(bytes);
  if (advice.empty() && onnx::is_model(bytes.view())) return open_onnx_model(std::move(bytes), file);
  fail_not_a_model(prefix, advice);
}

void expect_forward(const Call& call) {
  if (call.method != "forward" || !call.class_name.empty())
    fail(ErrorCode::invalid_argument, "the model has no method \"{}\", only \"forward\"", call.method);
}

Bytes bytes_of(const Tensor& tensor) {
  const auto copy = std::make_shared<Tensor>(tensor.to(cpu()));
  return {copy, {static_cast<const std::byte*>(copy->data()), copy->bytes()}};
}

}  // namespace stoker::compile
