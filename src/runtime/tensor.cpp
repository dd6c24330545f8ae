#include <stoker/tensor.h>

#include <algorithm>
#include <cstring>

#include "base/data_type.h"
#include "plan/describe.h"
#include "runtime/device_handle.h"
#include "runtime/messages.h"

namespace stoker {
namespace {

using runtime::shape_text;

constexpr std::size_t max_rank = 64;

std::int64_t checked_bytes(DataType type, const Shape& shape) {
  if (shape.size() > max_rank)
    fail(ErrorCode::invalid_argument, "a tensor's rank {} is over {}", shape.size(), max_rank);
  if (type > last_data_type)
    fail(ErrorCode::invalid_argument, "{} is no element type", static_cast<int>(type));
  if (std::ranges::any_of(shape, [](std::int64_t dim) { return dim < 0; })) {
    fail(ErrorCode::invalid_argument, "a tensor's shape {} has a negative dimension", shape_text(shape));
  }
  const std::int64_t bytes = plan::dense_bytes(type, shape);
  if (bytes == unbounded)
    fail(ErrorCode::invalid_argument, "a tensor's shape {} is too large", shape_text(shape));
  return bytes;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::uint64_t stride = 1;  // An empty tensor's strides may overflow, and are never used.
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = static_cast<std::int64_t>(stride);
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

bool are_dense(const Shape& shape, const Shape& strides) {
  std::int64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != stride) return false;
    stride *= shape[axis];
  }
  return true;
}

Tensor allocate(DataType type, Shape shape, Device device) {
  const std::shared_ptr<std::byte> memory =
      runtime::DeviceHandle(device).allocate(checked_bytes(type, shape));
  return Tensor::borrow(memory.get(), type, std::move(shape), device, {}, memory);
}

/// The memory from the lowest element of a tensor that has any, to the end of its highest.
std::pair<const std::byte*, const std::byte*> extent_of(const Tensor& tensor) {
  const auto size = static_cast<std::int64_t>(size_of(tensor.type()));
  const auto* start = static_cast<const std::byte*>(tensor.data());
  const std::byte* end = start + size;
  for (int axis = 0; axis < tensor.rank(); ++axis) {
    const std::int64_t reach = (tensor.shape()[axis] - 1) * tensor.strides()[axis] * size;
    (reach < 0 ? start : end) += reach;
  }
  return {start, end};
}

bool may_overlap(const Tensor& a, const Tensor& b) {
  const auto [a_start, a_end] = extent_of(a);
  const auto [b_start, b_end] = extent_of(b);
  return a_start < b_end && b_start < a_end;
}

template <std::int64_t size>
void copy_strided(const Tensor& target, const Tensor& source, int axis, std::byte* to,
                  const std::byte* from) {
  const std::int64_t count = target.shape()[axis];
  const std::int64_t to_step = target.strides()[axis] * size;
  const std::int64_t from_step = source.strides()[axis] * size;
  if (axis + 1 < target.rank()) {
    for (std::int64_t i = 0; i < count; ++i) {
      copy_strided<size>(target, source, axis + 1, to + i * to_step, from + i * from_step);
    }
  } else if (to_step == size && from_step == size) {
    std::memmove(to, from, count * size);
  } else {
    for (std::int64_t i = 0; i < count; ++i) std::memmove(to + i * to_step, from + i * from_step, size);
  }
}

void copy_strided(const Tensor& target, const Tensor& source) {
  auto* to = static_cast<std::byte*>(target.data());
  const auto* from = static_cast<const std::byte*>(source.data());
  switch (size_of(target.type())) {
    case 1: return copy_strided<1>(target, source, 0, to, from);
    case 2: return copy_strided<2>(target, source, 0, to, from);
    case 4: return copy_strided<4>(target, source, 0, to, from);
    default: return copy_strided<8>(target, source, 0, to, from);
  }
}

}  // namespace

Tensor::Tensor(DataType type, Shape shape, Device device)
    : Tensor(allocate(type, std::move(shape), device)) {}

Tensor::Tensor(const void* data, DataType type, Shape shape, Device device, Shape strides,
               std::shared_ptr<const void> owner)
    : type_(type),
      shape_(std::move(shape)),
      strides_(std::move(strides)),
      device_(device),
      data_(const_cast<void*>(data)),
      owner_(std::move(owner)) {
  const std::int64_t bytes = checked_bytes(type_, shape_);
  elements_ = bytes / static_cast<std::int64_t>(size_of(type_));
  if (!data && bytes > 0) fail(ErrorCode::invalid_argument, "a tensor's pointer is null");
  if (strides_.empty()) strides_ = dense_strides(shape_);
  if (strides_.size() != shape_.size()) {
    fail(ErrorCode::invalid_argument, "a tensor of rank {} has {} strides", shape_.size(), strides_.size());
  }
  is_contiguous_ = bytes == 0 || are_dense(shape_, strides_);
}

Tensor Tensor::borrow(const void* data, DataType type, Shape shape, Device device, Shape strides,
                      std::shared_ptr<const void> owner) {
  return {data, type, std::move(shape), device, std::move(strides), std::move(owner)};
}

Tensor Tensor::from_bytes(std::span<const std::byte> bytes, DataType type, Shape shape) {
  if (const std::int64_t needed = checked_bytes(type, shape); needed != std::ssize(bytes)) {
    fail(ErrorCode::invalid_argument, "a tensor of {} {} has {} bytes, not {}", to_string(type),
         shape_text(shape), needed, bytes.size());
  }
  return borrow(bytes.data(), type, std::move(shape)).to(cpu());
}

void Tensor::copy_from(const Tensor& source, Stream stream) const {
  if (source.type_ != type_ || source.shape_ != shape_) {
    fail(ErrorCode::invalid_argument, "cannot copy a tensor of {} {} to one of {} {}",
         to_string(source.type_), shape_text(source.shape_), to_string(type_), shape_text(shape_));
  }
  if (is_contiguous_ && source.is_contiguous_) {
    const runtime::DeviceHandle device(source.device_.is_cuda() ? source.device_ : device_);
    const auto scope = device.enter();
    device.copy(data_, source.data_, bytes(), stream);
    device.wait(stream);
    return;
  }
  const auto is_strided_on_gpu = [](const Tensor& x) { return x.device_.is_cuda() && !x.is_contiguous_; };
  if (is_strided_on_gpu(*this) || is_strided_on_gpu(source)) {
    fail(ErrorCode::unsupported, "cannot copy a GPU tensor that has strides: make it contiguous first");
  }
  const bool are_on_host = !device_.is_cuda() && !source.device_.is_cuda();
  if (are_on_host && !may_overlap(*this, source)) return copy_strided(*this, source);
  copy_from(source.to(cpu(), stream), stream);
}

Tensor Tensor::to(Device device, Stream stream) const {
  Tensor copy(type_, shape_, device);
  copy.copy_from(*this, stream);
  return copy;
}

void Tensor::require_type(DataType type) const {
  if (type != type_) {
    fail(ErrorCode::invalid_argument, "the tensor holds {}, not {}", to_string(type_), to_string(type));
  }
}

bool NamedTensors::contains(std::string_view name) const {
  return std::ranges::contains(*this, name, &value_type::first);
}

const Tensor& NamedTensors::at(std::string_view name) const {
  const auto found = std::ranges::find(*this, name, &value_type::first);
  if (found == end()) fail(ErrorCode::invalid_argument, "no tensor is named \"{}\"", name);
  return found->second;
}

}  // namespace stoker
