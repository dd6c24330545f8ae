#include "codegen/cuda/nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>

#include <exception>
#include <memory>
#include <unordered_map>

#include "base/error.h"
#include "base/hash.h"
#include "codegen/cuda/disk_cache.h"
#include "codegen/cuda/embedded_kernels.h"

namespace stoker::codegen::cuda {
namespace {

constexpr const char* library_name = "libnvrtc.so.13";

void* open_library() {
  void* library = dlopen(library_name, RTLD_NOW);
  if (!library) {
    // NVRTC opens its builtins by name, which the loader finds outside its search path only once loaded.
    dlopen(STOKER_NVRTC_BUILTINS_PATH, RTLD_NOW);
    library = dlopen(STOKER_NVRTC_PATH, RTLD_NOW);
  }
  if (!library) {
    fail(ErrorCode::device, "building for a GPU needs {}, from CUDA 13 or the nvidia-cuda-nvrtc package",
         library_name);
  }
  return library;
}

struct Nvrtc {
  void* library = open_library();

#define STOKER_LOAD(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(dlsym(library, #name))
  STOKER_LOAD(nvrtcCompileProgram);
  STOKER_LOAD(nvrtcCreateProgram);
  STOKER_LOAD(nvrtcDestroyProgram);
  STOKER_LOAD(nvrtcGetCUBIN);
  STOKER_LOAD(nvrtcGetCUBINSize);
  STOKER_LOAD(nvrtcGetErrorString);
  STOKER_LOAD(nvrtcGetProgramLog);
  STOKER_LOAD(nvrtcGetProgramLogSize);
  STOKER_LOAD(nvrtcVersion);
#undef STOKER_LOAD
};

const Nvrtc& nvrtc() {
  static const Nvrtc loaded;
  return loaded;
}

void check(nvrtcResult result) {
  if (result != NVRTC_SUCCESS) fail(ErrorCode::device, "NVRTC: {}", nvrtc().nvrtcGetErrorString(result));
}

std::vector<std::string> options_for(const Hardware& hardware) {
  return {"--gpu-architecture=" + hardware.target_name(), "--std=c++20", "--no-cache",
          "--device-as-default-execution-space",
          fmt::format("-DSTOKER_STARTS_EARLY={}", hardware.is_hopper ? 1 : 0)};
}

Bytes compile(const std::string& source, const Hardware& hardware) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : embedded_kernels()) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(nvrtc().nvrtcCreateProgram(&program, source.c_str(), "step.cu", static_cast<int>(names.size()),
                                   texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(Nvrtc::nvrtcDestroyProgram)> owner(
      &program, nvrtc().nvrtcDestroyProgram);

  const std::vector<std::string> options = options_for(hardware);
  std::vector<const char*> option_texts;
  for (const std::string& option : options) option_texts.push_back(option.c_str());
  std::size_t size = 0;
  if (nvrtc().nvrtcCompileProgram(program, static_cast<int>(options.size()), option_texts.data()) !=
      NVRTC_SUCCESS) {
    check(nvrtc().nvrtcGetProgramLogSize(program, &size));
    std::string log(size, '\0');
    check(nvrtc().nvrtcGetProgramLog(program, log.data()));
    fail(ErrorCode::internal, "a kernel did not compile:\n{}\n{}", log.c_str(), source);
  }
  check(nvrtc().nvrtcGetCUBINSize(program, &size));
  return Bytes::make(size, [&](std::span<std::byte> cubin) {
    check(nvrtc().nvrtcGetCUBIN(program, reinterpret_cast<char*>(cubin.data())));
  });
}

Bytes compile_through_cache(const std::string& source, const std::string& key, const Hardware& hardware) {
  if (std::optional<Bytes> cached = read_cache(key)) return *cached;
  Bytes cubin = compile(source, hardware);
  write_cache(key, cubin.view());
  if (const char* d = getenv("X_DUMP")) {
    auto n = fmt::format("{}/{:016x}", d, hash_bytes(cubin.view()));
    FILE* f = fopen((n + ".cu").c_str(), "w");
    fputs(source.c_str(), f);
    fclose(f);
    f = fopen((n + ".cubin").c_str(), "w");
    fwrite(cubin.data(), 1, cubin.size(), f);
    fclose(f);
  }
  return cubin;
}

}  // namespace

std::string toolchain_key(const Hardware& hardware) {
  std::uint64_t hash = 0;
  for (const Header& header : embedded_kernels()) {
    hash = hash_bytes(std::as_bytes(std::span(std::string_view(header.text))), hash);
  }
  int major = 0;
  int minor = 0;
  check(nvrtc().nvrtcVersion(&major, &minor));
  std::string key = fmt::format("{:016x} NVRTC {}.{}", hash, major, minor);
  for (const std::string& option : options_for(hardware)) key += " " + option;
  return key + "\n";
}

std::vector<Bytes> compile_kernels(std::span<const std::string> sources, const Hardware& hardware) {
  std::unordered_map<std::string_view, std::size_t> first_of;
  std::vector<std::size_t> distinct;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (first_of.emplace(sources[i], i).second) distinct.push_back(i);
  }

  const std::string toolchain = toolchain_key(hardware);
  std::vector<Bytes> cubins(sources.size());
  std::vector<std::exception_ptr> failures(sources.size());
#pragma omp parallel for schedule(dynamic)
  for (const std::size_t i : distinct) {
    try {
      cubins[i] = compile_through_cache(sources[i], toolchain + sources[i], hardware);
    } catch (...) {
      failures[i] = std::current_exception();
    }
  }
  for (std::size_t i = 0; i < sources.size(); ++i) {
    if (failures[i]) std::rethrow_exception(failures[i]);
    cubins[i] = cubins[first_of[sources[i]]];
  }
  return cubins;
}

}  // namespace stoker::codegen::cuda
