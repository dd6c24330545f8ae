#include "codegen/cuda/compile_kernels.h"

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <unordered_map>

#include "base/cancellation.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/log.h"
#include "codegen/cuda/disk_cache.h"
#include "codegen/cuda/embedded_kernels.h"
#include "codegen/cuda/nvrtc.h"

namespace stoker::codegen::cuda {
namespace {

std::vector<std::string> options_for(const Hardware& hardware) {
  return {"--gpu-architecture=" + hardware.target_name(), "--std=c++20", "--no-cache",
          "--device-as-default-execution-space",
          fmt::format("-DSTOKER_STARTS_EARLY={}", hardware.is_hopper ? 1 : 0)};
}

// Threads spend about a third of their time in the part of NVRTC that is behind its lock. A further copy
// costs as much as compiling a kernel, and a hundred megabytes while it lasts.
int count_compilers(std::size_t sources) {
  constexpr int threads_per_copy = 3;
  constexpr int sources_per_copy = 16;
  constexpr int most = 6;
  return std::clamp(
      std::min(omp_get_max_threads() / threads_per_copy + 1, static_cast<int>(sources / sources_per_copy)), 1,
      most);
}

}  // namespace

std::string toolchain_key(const Hardware& hardware) {
  std::uint64_t hash = 0;
  for (const Header& header : embedded_kernels()) {
    hash = hash_bytes(std::as_bytes(std::span(std::string_view(header.text))), hash);
  }
  std::string key = fmt::format("{:016x} NVRTC {}", hash, Nvrtc::shared().version());
  for (const std::string& option : options_for(hardware)) key += " " + option;
  return key + "\n";
}

std::vector<Bytes> compile_kernels(std::span<const std::string> sources, const Hardware& hardware) {
  const std::string toolchain = toolchain_key(hardware);
  std::unordered_map<std::string_view, Bytes> cubins;
  std::vector<std::pair<const std::string*, Bytes*>> missing;
  for (const std::string& source : sources) {
    const auto [entry, is_new] = cubins.try_emplace(source);
    if (!is_new) continue;
    entry->second = read_cache(toolchain + source).value_or(Bytes());
    if (entry->second.size() == 0) missing.emplace_back(&source, &entry->second);
  }

  const std::vector<std::string> options = options_for(hardware);
  const int compilers = count_compilers(missing.size());
  std::vector<std::optional<Nvrtc>> copies(compilers);
  std::exception_ptr failure;
  std::atomic<std::size_t> started = 0;
  std::atomic<bool> has_failed = false;
#pragma omp parallel if (missing.size() > 1)
  {
#pragma omp for
    for (int i = 1; i < compilers; ++i) copies[i] = Nvrtc::shared().duplicate();
    const std::optional<Nvrtc>& copy = copies[omp_get_thread_num() % compilers];
#pragma omp for schedule(dynamic)
    for (std::size_t i = 0; i < missing.size(); ++i) {
      if (has_failed) continue;
      const auto [source, cubin] = missing[i];
      try {
        stop_build_if_cancelled();
        log(LogLevel::progress, "compiling kernel {} of {}", ++started, missing.size());
        *cubin = (copy ? *copy : Nvrtc::shared()).compile(*source, embedded_kernels(), options);
        write_cache(toolchain + *source, cubin->view());
      } catch (...) {
        if (!has_failed.exchange(true)) failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
  std::vector<Bytes> results;
  for (const std::string& source : sources) results.push_back(cubins.at(source));
  return results;
}

}  // namespace stoker::codegen::cuda
