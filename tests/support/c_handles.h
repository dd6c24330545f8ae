#pragma once

// Lets tests of the C interface hold its objects without freeing each by hand.

#include <gmock/gmock.h>
#include <stoker/c_api.h>
#include <stoker/types.h>

#include <memory>
#include <span>
#include <tuple>

#define EXPECT_OK(call) EXPECT_EQ(call, STOKER_OK) << stoker_last_error()
#define EXPECT_STATUS(call, code, text)                         \
  do {                                                          \
    EXPECT_EQ(call, STOKER_ERROR_##code);                       \
    EXPECT_THAT(stoker_last_error(), testing::HasSubstr(text)); \
  } while (false)

namespace stoker::test {

struct Free {
  void operator()(stoker_context* handle) const { stoker_context_free(handle); }
  void operator()(stoker_engine* handle) const { stoker_engine_free(handle); }
  void operator()(stoker_io* handle) const { stoker_io_free(handle); }
  void operator()(stoker_module* handle) const { stoker_module_free(handle); }
  void operator()(stoker_owned_stream* handle) const { stoker_owned_stream_free(handle); }
  void operator()(stoker_plan_info* handle) const { stoker_plan_info_free(handle); }
  void operator()(stoker_tensor* handle) const { stoker_tensor_free(handle); }
  void operator()(stoker_value* handle) const { stoker_value_free(handle); }
};

template <class Handle>
using Held = std::unique_ptr<Handle, Free>;

/// Calls a function whose last parameter takes a new handle. A failure throws.
template <class... Parameters, class... Arguments>
auto make(stoker_status (*function)(Parameters...), Arguments... arguments) {
  using Place = std::tuple_element_t<sizeof...(Arguments), std::tuple<Parameters...>>;
  std::remove_pointer_t<Place> handle = nullptr;
  if (function(arguments..., &handle) != STOKER_OK) throw std::runtime_error(stoker_last_error());
  return Held<std::remove_pointer_t<decltype(handle)>>(handle);
}

inline constexpr stoker_device host{STOKER_DEVICE_CPU, 0};

inline stoker_device c_device(Device device) {
  return device.is_cuda() ? stoker_device{STOKER_DEVICE_CUDA, device.index} : host;
}

inline stoker_shape shape(std::span<const std::int64_t> dims) { return {dims.data(), dims.size()}; }

inline Shape dims_of(stoker_shape shape) { return {shape.dims, shape.dims + shape.rank}; }

inline Held<stoker_tensor> borrow(std::span<const float> values, std::span<const std::int64_t> dims) {
  return make(stoker_tensor_borrow, values.data(), STOKER_FP32, shape(dims), host, nullptr);
}

inline std::vector<float> floats_of(const Held<stoker_tensor>& tensor) {
  const auto copy = make(stoker_tensor_to, tensor.get(), host, nullptr);
  const auto* first = static_cast<const float*>(stoker_tensor_data(copy.get()));
  return {first, first + stoker_tensor_bytes(copy.get()) / sizeof(float)};
}

}  // namespace stoker::test
