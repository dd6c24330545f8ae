// The spellings of devices and precisions.

#include <stoker/types.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/error.h"

namespace stoker {
namespace {

constexpr std::array<std::string_view, 4> precision_names{"fp32", "tf32", "fp16", "bf16"};

}  // namespace

std::string_view to_string(Precision precision) { return precision_names.at(std::to_underlying(precision)); }

Precision parse_precision(std::string_view name) {
  const auto* found = std::ranges::find(precision_names, name);
  if (found == precision_names.end()) {
    fail(ErrorCode::invalid_argument, "precision \"{}\" is not one of fp32, tf32, fp16, bf16", name);
  }
  return static_cast<Precision>(found - precision_names.begin());
}

std::string to_string(Device device) {
  return device.is_cuda() ? fmt::format("cuda:{}", device.index) : "cpu";
}

Device parse_device(std::string_view name) {
  if (name == "cpu") return cpu();
  if (name == "cuda") return cuda();
  if (constexpr std::string_view prefix = "cuda:"; name.starts_with(prefix)) {
    int index = 0;
    const auto [end, error] = std::from_chars(name.begin() + prefix.size(), name.end(), index);
    if (error == std::errc() && end == name.end() && index >= 0) return cuda(index);
  }
  fail(ErrorCode::invalid_argument, "device \"{}\" is not one of cpu, cuda, cuda:N", name);
}

}  // namespace stoker
