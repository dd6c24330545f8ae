#include "elements.h"

#include <fmt/core.h>
#include <stoker/error.h>

#include <algorithm>
#include <bit>
#include <random>

namespace stoker::cli {
namespace {

struct Bfloat16 {
  std::uint16_t bits;

  explicit Bfloat16(float value) : bits(std::bit_cast<std::uint32_t>(value) >> 16) {}
  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
};

/// Calls `visit` with a pointer of the elements' own type.
template <class Visit>
auto visit_elements(const Tensor& tensor, Visit&& visit) {
  void* const data = tensor.data();
  switch (tensor.type()) {
    case DataType::boolean: return visit(static_cast<bool*>(data));
    case DataType::uint8: return visit(static_cast<std::uint8_t*>(data));
    case DataType::int8: return visit(static_cast<std::int8_t*>(data));
    case DataType::uint16: return visit(static_cast<std::uint16_t*>(data));
    case DataType::int16: return visit(static_cast<std::int16_t*>(data));
    case DataType::uint32: return visit(static_cast<std::uint32_t*>(data));
    case DataType::int32: return visit(static_cast<std::int32_t*>(data));
    case DataType::uint64: return visit(static_cast<std::uint64_t*>(data));
    case DataType::int64: return visit(static_cast<std::int64_t*>(data));
    case DataType::fp16: return visit(static_cast<_Float16*>(data));
    case DataType::bf16: return visit(static_cast<Bfloat16*>(data));
    case DataType::fp32: return visit(static_cast<float*>(data));
    case DataType::fp64: return visit(static_cast<double*>(data));
    default:
      throw Error(ErrorCode::unsupported,
                  fmt::format("the command cannot make or print values of {}", to_string(tensor.type())));
  }
}

}  // namespace

std::string format_element(const Tensor& tensor, std::int64_t index) {
  return visit_elements(tensor, [index]<class T>(const T* elements) {
    if constexpr (std::is_integral_v<T>) {
      return fmt::format("{}", elements[index]);
    } else if constexpr (std::is_floating_point_v<T>) {
      return fmt::format("{:.5g}", elements[index]);
    } else {
      return fmt::format("{:.4g}", static_cast<float>(elements[index]));
    }
  });
}

Tensor sample_tensor(DataType type, const Shape& shape) {
  Tensor tensor(type, shape);
  std::mt19937 random;
  std::normal_distribution<float> normal;
  visit_elements(tensor, [&]<class T>(T* elements) {
    std::generate_n(elements, tensor.elements(), [&] {
      if constexpr (std::is_same_v<T, std::uint8_t>) {
        return static_cast<T>(random());
      } else if constexpr (std::is_integral_v<T>) {
        return T{1};
      } else {
        return static_cast<T>(normal(random));
      }
    });
  });
  return tensor;
}

}  // namespace stoker::cli
