#pragma once

// The handles that several files use, and the conversions between C's types and C++'s.

#include <stoker/engine.h>
#include <stoker/tensor.h>

#include <mutex>

#include "c_api/boundary.h"
#include "c_api/runtime/plan_view.h"

struct stoker_tensor {
  stoker::Tensor tensor;
};

struct stoker_engine {
  stoker::Engine engine;
  stoker::c_api::PlanView info{engine.info()};
};

struct stoker_context {
  stoker::Context context;
  /// The engine's, which the context keeps alive.
  const stoker::PlanInfo& info;
  /// Those of the latest call that gave any.
  std::vector<stoker::Shape> shapes;
  std::mutex shapes_in_use;
};

namespace stoker::c_api {

DataType to_data_type(stoker_data_type type);
std::span<const std::int64_t> dims_of(stoker_shape shape);
Shape to_shape(stoker_shape shape);
/// Nothing for the default.
std::optional<Device> to_optional_device(stoker_device device);
Device to_device(stoker_device device);

inline stoker_shape to_c(const Shape& shape) { return {shape.data(), shape.size()}; }
inline stoker_device to_c(Device device) {
  return {device.is_cuda() ? STOKER_DEVICE_CUDA : STOKER_DEVICE_CPU, device.index};
}

class CallbackReader final : public Reader {
 public:
  explicit CallbackReader(const stoker_reader* reader);

  std::size_t read_at(std::uint64_t offset, std::span<std::byte> to) override;
  Access access() const override { return static_cast<Access>(callbacks_.access); }
  std::optional<std::uint64_t> size() const override {
    return callbacks_.size > 0 ? std::optional(callbacks_.size) : std::nullopt;
  }

 private:
  stoker_reader callbacks_;
};

}  // namespace stoker::c_api
