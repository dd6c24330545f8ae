#include "cuda/driver.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string>

#include "base/error.h"

namespace stoker::gpu {
namespace {

struct Library {
  Driver driver{};
  /// Why the driver cannot be used, or nothing.
  std::string failure;
};

std::atomic<bool> is_open = false;

std::string describe(const Driver& driver, CUresult result) {
  const char* text = nullptr;
  driver.cuGetErrorString(result, &text);
  return fmt::format("{} (CUDA error {})", text ? text : "unknown", static_cast<int>(result));
}

template <class Function>
void find_function(void* library, const char* name, Function& function) {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (!function) {
    fail(ErrorCode::device, "the NVIDIA driver lacks {}: it is too old for this build, made with CUDA {}.{}",
         name, CUDA_VERSION / 1000, CUDA_VERSION % 1000 / 10);
  }
}

Driver open_driver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) fail(ErrorCode::device, "no NVIDIA driver: {}", dlerror());

  // The names are those that cuda.h's macros give, as the linker would bind them, so each signature is the
  // declared one. cuGetProcAddress does not promise that: for CUDA 13 it gives a cuCtxGetDevice with one
  // more parameter than the header's.
  Driver driver{};
#define STOKER_QUOTE(name) #name
#define STOKER_FIND(name) find_function(library, STOKER_QUOTE(name), driver.name);
  STOKER_DRIVER_FUNCTIONS(STOKER_FIND)
#undef STOKER_FIND
#undef STOKER_QUOTE

  if (const CUresult result = driver.cuInit(0); result != CUDA_SUCCESS) {
    fail(ErrorCode::device, "the NVIDIA driver cannot start: {}", describe(driver, result));
  }
  is_open = true;
  return driver;
}

const Library& library() {
  // Never destroyed, so that an engine with static storage can still free its memory.
  static const Library& opened = *[] {
    try {
      return new Library{.driver = open_driver()};
    } catch (const Error& error) {
      return new Library{.failure = error.what()};
    }
  }();
  return opened;
}

}  // namespace

const Driver& driver() {
  const Library& opened = library();
  if (!opened.failure.empty()) throw Error(ErrorCode::device, opened.failure);
  return opened.driver;
}

bool is_driver_open() { return is_open; }

bool is_driver_loaded() {
  const auto is_driver = [](dl_phdr_info* object, std::size_t, void*) -> int {
    return std::string_view(object->dlpi_name).contains("libcuda.so");
  };
  return is_open || dl_iterate_phdr(is_driver, nullptr) != 0;
}

int device_count() {
  int count = 0;
  if (library().failure.empty()) check(driver().cuDeviceGetCount(&count), "counting the GPUs");
  return count;
}

void check(CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return;
  fail(result == CUDA_ERROR_OUT_OF_MEMORY ? ErrorCode::out_of_memory : ErrorCode::device, "{}: {}", action,
       describe(driver(), result));
}

}  // namespace stoker::gpu
