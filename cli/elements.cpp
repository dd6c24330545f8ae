#include "elements.h"

#include <fmt/core.h>
#include <stoker/error.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <random>

namespace stoker::cli {
namespace {

struct Bfloat16 {
  std::uint16_t bits;

  explicit Bfloat16(float value) : bits(std::bit_cast<std::uint32_t>(value) >> 16) {}
  explicit operator double() const { return std::bit_cast<float>(std::uint32_t{bits} << 16); }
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

template <class T>
double to_double(T value) {
  return static_cast<double>(value);
}

}  // namespace

std::string format_elements(const Tensor& tensor, std::int64_t most) {
  std::string text;
  visit_elements(tensor, [&]<class T>(const T* elements) {
    for (const T value : std::span(elements, std::min(tensor.elements(), most))) {
      if (!text.empty()) text += ' ';
      if constexpr (std::is_integral_v<T>) {
        text += fmt::format("{}", value);
      } else {
        text += fmt::format("{:.{}g}", to_double(value), sizeof(T) == 2 ? 4 : 6);
      }
    }
  });
  return tensor.elements() > most ? text + " ..." : text;
}

Json to_json(const Tensor& tensor) {
  Json values = Json::array();
  visit_elements(tensor, [&]<class T>(const T* elements) {
    for (const T value : std::span(elements, tensor.elements())) {
      if constexpr (std::is_integral_v<T>) {
        values.push_back(+value);
      } else {
        values.push_back(to_double(value));
      }
    }
  });
  return values;
}

bool are_finite(const Tensor& tensor) {
  return visit_elements(tensor, [&]<class T>(const T* elements) {
    return std::all_of(elements, elements + tensor.elements(),
                       [](T value) { return std::isfinite(to_double(value)); });
  });
}

Tensor sample_tensor(DataType type, const Shape& shape) {
  // Drawing numbers costs far more than a run, so they repeat: at a prime distance, which rows will not
  // share.
  constexpr std::int64_t period = 65537;
  Tensor tensor(type, shape);
  std::mt19937 random;
  std::normal_distribution<float> normal;
  visit_elements(tensor, [&]<class T>(T* elements) {
    std::generate_n(elements, std::min(tensor.elements(), period), [&] {
      if constexpr (std::is_same_v<T, std::uint8_t>) {
        return static_cast<T>(random());
      } else if constexpr (std::is_integral_v<T>) {
        return T{1};
      } else {
        return static_cast<T>(normal(random));
      }
    });
    for (std::int64_t done = period; done < tensor.elements(); done += period)
      std::copy_n(elements, std::min(period, tensor.elements() - done), elements + done);
  });
  return tensor;
}

}  // namespace stoker::cli
