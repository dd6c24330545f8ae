#include "codegen/cuda/hardware.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace stoker::codegen::cuda {
namespace {

constexpr int kib = 1024;
constexpr int hopper = 90;
constexpr int rtx_shared_bytes = 99 * kib;

constexpr auto architectures = std::to_array<Hardware>({
    {75, 40, 64 * kib},
    {80, 108, 163 * kib},
    {86, 68, rtx_shared_bytes},
    {87, 16, 163 * kib},
    {89, 76, rtx_shared_bytes},
    {90, 132, 227 * kib, true},
    {100, 148, 227 * kib},
    {103, 148, 227 * kib},
    {110, 20, 227 * kib},
    {120, 84, rtx_shared_bytes},
    {121, 48, rtx_shared_bytes},
});

}  // namespace

// The system takes 1 KiB for each block.
int Hardware::shared_bytes_among(int blocks) const { return (shared_bytes + kib) / blocks - kib; }

std::string Hardware::target_name() const {
  return fmt::format("sm_{}{}", architecture, is_hopper ? "a" : "");
}

Hardware Hardware::without_hopper() const {
  return {architecture, multiprocessors, std::min(shared_bytes, rtx_shared_bytes), false};
}

Hardware describe_gpu(const gpu::Context& context) {
  const int architecture = context.architecture();
  if (architecture < architectures.front().architecture) {
    fail(ErrorCode::unsupported, "{} is sm_{}, and the oldest architecture that Stoker builds for is sm_75",
         context.name(), architecture);
  }
  return {architecture, context.attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
          context.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN), architecture == hopper};
}

Hardware describe_architecture(std::string_view name) {
  std::string known;
  for (const Hardware& hardware : architectures) {
    const std::string plain = fmt::format("sm_{}", hardware.architecture);
    if (name == plain || name == hardware.target_name()) return hardware;
    known += (known.empty() ? "" : ", ") + plain;
  }
  fail(ErrorCode::invalid_argument, "gpu \"{}\" is not one of {}", name, known);
}

}  // namespace stoker::codegen::cuda
