#include <stoker/tensor.h>

#include <algorithm>
#include <array>

#include "base/data_type.h"
#include "cpu/copy.h"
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

kernels::Layout layout_of(const Tensor& tensor) {
  kernels::Layout layout{tensor.type(), tensor.shape(), tensor.strides()};
  for (std::int64_t& stride : layout.strides) stride *= layout.element_size();
  return layout;
}

/// Makes the axis along which `from` is most closely packed one of the last two, in both layouts.
void bring_packed_axis_in(kernels::Layout& to, kernels::Layout& from) {
  const auto distance = [](std::int64_t stride) { return stride == 0 ? unbounded : std::abs(stride); };
  const auto axis = std::ranges::min_element(from.strides, {}, distance) - from.strides.begin();
  if (axis == from.rank() - 1 || from.strides[axis] == 0) return;
  for (kernels::Indices* list : {&to.dims, &to.strides, &from.dims, &from.strides})
    std::swap((*list)[axis], list->end()[-2]);
}

void copy_strided(const Tensor& target, const Tensor& source) {
  std::array layouts{layout_of(target), layout_of(source)};
  kernels::join_axes(layouts, 2);
  auto& [to, from] = layouts;
  bring_packed_axis_in(to, from);
  // A transpose comes back to each cache line many times, so it goes a tile at a time.
  constexpr std::int64_t tile = 4096;
  const std::int64_t rows = to.dims.end()[-2], columns = to.dims.back();
  const std::int64_t tile_rows = std::min(rows, std::max<std::int64_t>(tile / columns, 64));
  const std::int64_t tile_columns =
      from.is_transposed() ? tile / std::min<std::int64_t>(tile_rows, 64) : columns;
  for (std::int64_t row = 0; row < to.elements() / columns;) {
    const kernels::Matrix written = rows_from(to, static_cast<std::byte*>(target.data()), row);
    const kernels::Matrix read = rows_from(from, static_cast<std::byte*>(source.data()), row);
    const std::int64_t count = std::min(tile_rows, rows - row % rows);
    for (std::int64_t column = 0; column < columns; column += tile_columns) {
      kernels::copy(written.from(0, column), read.from(0, column), count,
                    std::min(tile_columns, columns - column), to.element_size());
    }
    row += count;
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
