#include "compile/model.h"

#include "base/error.h"
#include "import/onnx/import.h"
#include "plan/file.h"
#include "plan/foreign.h"

namespace stoker::compile {
namespace {

std::string_view advice_on(std::span<const std::byte> bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (text.empty()) return ": it is empty";
  if (plan::has_magic(bytes)) return ": it is a plan, which is loaded and not built";
  if (text.starts_with("version https://git-lfs"))
    return ": it is a Git LFS pointer. Fetch the file with `git lfs pull`";
  if (text.starts_with("PK\x03\x04"))
    return ": it is a zip archive. If it is a PyTorch file, export the model to ONNX";
  return plan::foreign_advice(bytes).value_or("");
}

}  // namespace

std::unique_ptr<Model> open_model(Bytes bytes, const std::filesystem::path& file) {
  const std::string_view advice = advice_on(bytes.view());
  if (advice.empty() && onnx::is_model(bytes.view())) return open_onnx_model(std::move(bytes), file);
  fail(ErrorCode::invalid_model, "{}{}this is not an ONNX model{}", file.string(), file.empty() ? "" : ": ",
       advice);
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
