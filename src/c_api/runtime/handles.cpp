#include "c_api/handles.h"

#include <stoker/device.h>

#include <system_error>

#include "base/data_type.h"

namespace stoker::c_api {

static_assert(STOKER_INT2 == static_cast<int>(last_data_type));
static_assert(STOKER_ACCESS_CONCURRENT == static_cast<int>(Reader::Access::concurrent));
static_assert(STOKER_DYNAMIC == dynamic && STOKER_UNBOUNDED == unbounded);

DataType to_data_type(stoker_data_type type) {
  if (type < 0 || type > STOKER_INT2) fail(ErrorCode::invalid_argument, "{} is no element type", type);
  return static_cast<DataType>(type);
}

std::span<const std::int64_t> dims_of(stoker_shape shape) {
  constexpr std::size_t max_rank = 64;
  if (shape.rank > max_rank)
    fail(ErrorCode::invalid_argument, "a shape's rank {} is over {}", shape.rank, max_rank);
  return require_array(shape.dims, shape.rank, "a shape's dims");
}

Shape to_shape(stoker_shape shape) {
  const std::span dims = dims_of(shape);
  return {dims.begin(), dims.end()};
}

std::optional<Device> to_optional_device(stoker_device device) {
  if (device.kind == STOKER_DEVICE_CUDA) return cuda(device.index);
  if (device.kind == STOKER_DEVICE_CPU) return cpu();
  if (device.kind != STOKER_DEVICE_DEFAULT)
    fail(ErrorCode::invalid_argument, "{} is no kind of device", device.kind);
  if (device.index != 0)
    fail(ErrorCode::invalid_argument, "a device has the index {}, but no kind", device.index);
  return std::nullopt;
}

Device to_device(stoker_device device) {
  const std::optional<Device> named = to_optional_device(device);
  return named ? *named : default_device();
}

CallbackReader::CallbackReader(const stoker_reader* reader)
    : callbacks_(read_options(require(reader, "reader"))) {
  require(callbacks_.read_at, "the reader's read_at");
  if (callbacks_.access < 0 || callbacks_.access > STOKER_ACCESS_CONCURRENT)
    fail(ErrorCode::invalid_argument, "{} is no kind of access", callbacks_.access);
}

std::size_t CallbackReader::read_at(std::uint64_t offset, std::span<std::byte> to) {
  const std::int64_t count = callbacks_.read_at(callbacks_.user, offset, to.data(), to.size());
  if (count < 0) {
    fail(ErrorCode::io, "the reader failed at byte {}: {}", offset,
         std::generic_category().message(static_cast<int>(0 - static_cast<std::uint64_t>(count))));
  }
  if (count > std::ssize(to))
    fail(ErrorCode::io, "the reader gave {} bytes, but was asked for {}", count, to.size());
  return count;
}

}  // namespace stoker::c_api
