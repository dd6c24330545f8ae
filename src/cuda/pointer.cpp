#include "cuda/pointer.h"

#include <array>

#include "cuda/driver.h"

namespace stoker::gpu {

PointerInfo inspect_pointer(const void* pointer, bool wants_address) {
  PointerInfo info;
  unsigned type = 0;
  unsigned is_managed = 0;
  std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER};
  std::array<void*, attributes.size()> results{&type, &is_managed, &info.device,
                                               static_cast<void*>(&info.device_address)};
  const CUresult result =
      driver().cuPointerGetAttributes(attributes.size() - (wants_address ? 0 : 1), attributes.data(),
                                      results.data(), reinterpret_cast<CUdeviceptr>(pointer));
  // Memory that CUDA does not know gives either this error or zeros.
  if (result == CUDA_ERROR_INVALID_CONTEXT) return {};
  check(result, "inspecting a pointer");
  if (type == 0) return {};

  using enum PointerInfo::Kind;
  info.kind = is_managed != 0 ? managed : type == CU_MEMORYTYPE_HOST ? pinned : device;
  return info;
}

}  // namespace stoker::gpu
