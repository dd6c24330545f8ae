// Tensors to and from DLPack.

#include <dlpack/dlpack.h>
#include <stoker/tensor.h>

#include <algorithm>
#include <array>

#include "base/error.h"

#ifndef DLPACK_MAJOR_VERSION
// What DLPack 1.0 added to the 0.6 that Debian and Ubuntu ship.
struct DLManagedTensorVersioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(DLManagedTensorVersioned* self);
  std::uint64_t flags;
  DLTensor dl_tensor;
};
#endif

namespace stoker {
namespace {

constexpr std::uint8_t bool_code = 6;

/// By `DataType`.
constexpr std::array<std::uint8_t, 13> type_codes{bool_code, kDLUInt,  kDLInt,  kDLUInt, kDLInt,
                                                  kDLUInt,   kDLInt,   kDLUInt, kDLInt,  kDLFloat,
                                                  kDLBfloat, kDLFloat, kDLFloat};

std::uint8_t code_of(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= type_codes.size()) fail(ErrorCode::unsupported, "DLPack cannot carry {}", to_string(type));
  return type_codes[index];
}

DataType type_from(DLDataType type) {
  for (std::size_t index = 0; index < type_codes.size(); ++index) {
    const auto candidate = static_cast<DataType>(index);
    if (type.code == type_codes[index] && type.bits == 8 * size_of(candidate) && type.lanes == 1)
      return candidate;
  }
  fail(ErrorCode::unsupported, "DLPack's type with code {}, {} bits and {} lanes is not supported", type.code,
       type.bits, type.lanes);
}

Device device_from(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost: return cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return cuda(device.device_id);
    default:
      fail(ErrorCode::unsupported, "DLPack's device type {} is neither the CPU nor CUDA",
           static_cast<int>(device.device_type));
  }
}

template <class Managed>
Tensor take_over(Managed* managed) {
  if (!managed) fail(ErrorCode::invalid_argument, "the DLPack tensor is null");
  const DLTensor& view = managed->dl_tensor;
  if (view.ndim < 0 || (view.ndim > 0 && !view.shape)) {
    fail(ErrorCode::invalid_argument, "the DLPack tensor has no shape");
  }
  // The owner holds nothing until the tensor has been accepted.
  struct Owner {
    Managed* managed = nullptr;
    ~Owner() {
      if (managed && managed->deleter) managed->deleter(managed);
    }
  };
  const auto owner = std::make_shared<Owner>();
  Tensor tensor = Tensor::borrow(
      view.data ? static_cast<std::byte*>(view.data) + view.byte_offset : nullptr, type_from(view.dtype),
      Shape(view.shape, view.shape + view.ndim), device_from(view.device),
      view.strides ? Shape(view.strides, view.strides + view.ndim) : Shape(), owner);
  owner->managed = managed;
  return tensor;
}

template <class Managed>
Managed* share(const Tensor& tensor) {
  struct Holder {
    Tensor tensor;
    Managed managed{};
  };
  const std::uint8_t code = code_of(tensor.type());
  auto* holder = new Holder{tensor};
  const Device device = tensor.device();
  holder->managed.dl_tensor = {
      .data = tensor.data(),
      .device = {device.is_cuda() ? kDLCUDA : kDLCPU, device.index},
      .ndim = tensor.rank(),
      .dtype = {code, static_cast<std::uint8_t>(8 * size_of(tensor.type())), 1},
      .shape = const_cast<std::int64_t*>(holder->tensor.shape().data()),
      .strides = const_cast<std::int64_t*>(holder->tensor.strides().data()),
  };
  holder->managed.manager_ctx = holder;
  holder->managed.deleter = [](Managed* self) { delete static_cast<Holder*>(self->manager_ctx); };
  return &holder->managed;
}

}  // namespace

Tensor Tensor::from_dlpack(DLManagedTensor* managed) { return take_over(managed); }

Tensor Tensor::from_dlpack(DLManagedTensorVersioned* managed) {
  if (managed && managed->version.major != 1) {
    fail(ErrorCode::unsupported, "DLPack {} is not supported", managed->version.major);
  }
  return take_over(managed);
}

DLManagedTensor* Tensor::to_dlpack() const { return share<DLManagedTensor>(*this); }

DLManagedTensorVersioned* Tensor::to_dlpack_versioned() const {
  auto* managed = share<DLManagedTensorVersioned>(*this);
  managed->version = {1, 0};
  return managed;
}

}  // namespace stoker
