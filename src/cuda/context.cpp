#include "cuda/context.h"

#include <array>
#include <mutex>
#include <set>

#include "base/error.h"

namespace stoker::gpu {
namespace {

CUcontext current_context() {
  CUcontext context = nullptr;
  check(driver().cuCtxGetCurrent(&context), "finding the current CUDA context");
  return context;
}

CUcontext retain_primary(CUdevice device) {
  CUcontext context = nullptr;
  check(driver().cuDevicePrimaryCtxRetain(&context, device), "starting the GPU");
  return context;
}

/// Starting a primary context takes a large part of a second, so one that was used lasts as long as the
/// process, as it does under the CUDA runtime.
void keep_primary(CUdevice device) {
  static std::mutex mutex;
  static std::set<CUdevice> kept;
  const std::lock_guard lock(mutex);
  if (kept.contains(device)) return;
  retain_primary(device);
  kept.insert(device);
}

}  // namespace

Context::Context(int device) : device_(device) {
  with_context([&] { return fmt::format("cuda:{} is not available", device); }, driver);
  if (const int count = device_count(); device < 0 || device >= count) {
    fail(ErrorCode::device, "cuda:{} is not available: the number of GPUs is {}", device, count);
  }
  check(driver().cuDeviceGet(&cu_device_, device), "finding the GPU");
  handle_ = current_context();
  if (handle_ && current_device() == device) return;
  keep_primary(cu_device_);
  handle_ = retain_primary(cu_device_);
  is_retained_ = true;
}

Context::~Context() {
  if (is_retained_) driver().cuDevicePrimaryCtxRelease(cu_device_);
}

int Context::attribute(CUdevice_attribute attribute) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, attribute, cu_device_), "querying the GPU");
  return value;
}

int Context::architecture() const {
  return attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) * 10 +
         attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
}

std::string Context::name() const {
  std::array<char, 256> name{};
  check(driver().cuDeviceGetName(name.data(), name.size() - 1, cu_device_), "querying the GPU");
  return name.data();
}

int current_device() {
  // A CUdevice is its ordinal.
  CUdevice device = 0;
  if (current_context()) check(driver().cuCtxGetDevice(&device), "finding the current GPU");
  return device;
}

ContextScope::ContextScope(const Context& context) noexcept {
  const Driver& calls = driver();
  CUcontext current = nullptr;
  calls.cuCtxGetCurrent(&current);
  is_pushed_ = current != context.handle() && calls.cuCtxPushCurrent(context.handle()) == CUDA_SUCCESS;
}

ContextScope::~ContextScope() {
  CUcontext popped = nullptr;
  if (is_pushed_) driver().cuCtxPopCurrent(&popped);
}

}  // namespace stoker::gpu
