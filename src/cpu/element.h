#pragma once

#include <stoker/types.h>

#include <cstdint>
#include <type_traits>

#include "base/data_type.h"

namespace stoker::kernels {

struct Fp16 {
  std::uint16_t bits;
};

struct Bf16 {
  std::uint16_t bits;
};

/// A byte, which unlike a `bool` may hold anything that a caller has put in it.
struct Bool {
  std::uint8_t bits;
};

/// The element as a number that C++ can compute with.
template <class T>
auto number(T element) {
  if constexpr (std::is_same_v<T, Fp16>) {
    return fp16_to_float(element.bits);
  } else if constexpr (std::is_same_v<T, Bf16>) {
    return bf16_to_float(element.bits);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return static_cast<std::uint8_t>(element.bits != 0);
  } else {
    return element;
  }
}

/// Calls `use` with a value of the C++ type that stands for `type`.
template <class Use>
auto with_element(DataType type, Use use) {
  switch (type) {
    case DataType::boolean: return use(Bool{});
    case DataType::uint8: return use(std::uint8_t{});
    case DataType::int8: return use(std::int8_t{});
    case DataType::uint16: return use(std::uint16_t{});
    case DataType::int16: return use(std::int16_t{});
    case DataType::uint32: return use(std::uint32_t{});
    case DataType::int32: return use(std::int32_t{});
    case DataType::uint64: return use(std::uint64_t{});
    case DataType::int64: return use(std::int64_t{});
    case DataType::fp16: return use(Fp16{});
    case DataType::bf16: return use(Bf16{});
    case DataType::fp32: return use(float{});
    default: break;
  }
  return use(double{});
}

}  // namespace stoker::kernels
