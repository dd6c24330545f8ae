#include "runtime/messages.h"

namespace stoker::runtime {

std::string shape_text(std::span<const std::int64_t> shape) {
  std::string text;
  for (const std::int64_t dim : shape) {
    if (!text.empty()) text += ", ";
    text += dim == dynamic ? "?" : std::to_string(dim);
  }
  return "[" + text + "]";
}

std::string binding_text(const Binding& binding) {
  return fmt::format("{} \"{}\"", binding.is_input ? "input" : "output", binding.name);
}

std::string names_text(std::span<const Binding> bindings) {
  std::string text;
  for (const Binding& binding : bindings)
    text += fmt::format("{}\"{}\"", text.empty() ? "" : ", ", binding.name);
  return text.empty() ? "none" : text;
}

}  // namespace stoker::runtime
