#include "codegen/cuda/nvrtc.h"

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/file.h"

// One of the library's functions, with the type that nvrtc.h gives it.
#define STOKER_NVRTC(name) reinterpret_cast<decltype(&::name)>(dlsym(library_.get(), #name))

namespace stoker::codegen::cuda {
namespace {

constexpr const char* library_name = "libnvrtc.so.13";

void* open_library() {
  void* library = dlopen(library_name, RTLD_NOW);
  if (!library) {
    fail(ErrorCode::device, "building for a GPU needs {}, from CUDA 13 or the nvidia-cuda-nvrtc package",
         library_name);
  }
  return library;
}

}  // namespace

const Nvrtc& Nvrtc::shared() {
  static const Nvrtc loaded = [] {
    Nvrtc nvrtc({open_library(), [](void*) {}});
    // NVRTC opens its builtins by name, and does not have this library's search path.
    dlopen(fmt::format("libnvrtc-builtins.so.{}", nvrtc.version()).c_str(), RTLD_NOW);
    return nvrtc;
  }();
  return loaded;
}

// The loader takes a file for one that it has loaded if their names or their inodes are the same.
std::optional<Nvrtc> Nvrtc::duplicate() const noexcept try {
  Dl_info original{};
  dladdr(reinterpret_cast<void*>(STOKER_NVRTC(nvrtcVersion)), &original);
  const Bytes bytes = map_file(original.dli_fname);
  const int file = memfd_create(library_name, MFD_CLOEXEC);
  const bool is_copied = write(file, bytes.data(), bytes.size()) == std::ssize(bytes.view());
  void* library = is_copied ? dlopen(fmt::format("/proc/self/fd/{}", file).c_str(), RTLD_NOW) : nullptr;
  const auto release = [file](void* handle) {
    if (handle) dlclose(handle);
    close(file);
  };
  const Nvrtc copy({library, release});
  return library ? std::optional(copy) : std::nullopt;
} catch (const std::exception&) {
  return std::nullopt;
}

std::string Nvrtc::version() const {
  int major = 0;
  int minor = 0;
  STOKER_NVRTC(nvrtcVersion)(&major, &minor);
  return fmt::format("{}.{}", major, minor);
}

Bytes Nvrtc::compile(const std::string& source, std::span<const Header> headers,
                     std::span<const std::string> options) const {
  const auto check = [&](nvrtcResult result) {
    if (result != NVRTC_SUCCESS)
      fail(ErrorCode::device, "NVRTC: {}", STOKER_NVRTC(nvrtcGetErrorString)(result));
  };
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const Header& header : headers) {
    names.push_back(header.name);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  check(STOKER_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "step.cu", static_cast<int>(names.size()),
                                         texts.data(), names.data()));
  const std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> owner(
      &program, STOKER_NVRTC(nvrtcDestroyProgram));

  std::vector<const char*> flags;
  for (const std::string& option : options) flags.push_back(option.c_str());
  std::size_t size = 0;
  if (STOKER_NVRTC(nvrtcCompileProgram)(program, static_cast<int>(flags.size()), flags.data()) !=
      NVRTC_SUCCESS) {
    check(STOKER_NVRTC(nvrtcGetProgramLogSize)(program, &size));
    std::string log(size, '\0');
    check(STOKER_NVRTC(nvrtcGetProgramLog)(program, log.data()));
    fail(ErrorCode::internal, "a kernel did not compile:\n{}\n{}", log.c_str(), source);
  }
  check(STOKER_NVRTC(nvrtcGetCUBINSize)(program, &size));
  return Bytes::make(size, [&](std::span<std::byte> cubin) {
    check(STOKER_NVRTC(nvrtcGetCUBIN)(program, reinterpret_cast<char*>(cubin.data())));
  });
}

}  // namespace stoker::codegen::cuda
