#include "runtime/cpu/instruction_set.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <mutex>
#include <string_view>

#include "base/error.h"

namespace stoker::runtime::cpu {

void limit_instruction_set() {
  const char* const setting = std::getenv("STOKER_MAX_CPU_ISA");  // NOLINT(*-mt-unsafe)
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty()) return;
  if (name != "avx2")
    fail(ErrorCode::invalid_argument, "STOKER_MAX_CPU_ISA is \"{}\", but can only be avx2 or empty", name);
  // Better sets have lower bits.
  static std::once_flag once;
  std::call_once(once, hwy::DisableTargets, HWY_AVX2 - 1);
}

}  // namespace stoker::runtime::cpu
