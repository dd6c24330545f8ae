#include "base/data_type.h"

#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/error.h"

namespace stoker {
namespace {

struct TypeInfo {
  std::string_view name;
  std::string_view numpy_name;
  std::size_t size;
};

// In the order of `DataType`.
constexpr auto type_infos = std::to_array<TypeInfo>({
    {"bool", "bool", 1},
    {"uint8", "uint8", 1},
    {"int8", "int8", 1},
    {"uint16", "uint16", 2},
    {"int16", "int16", 2},
    {"uint32", "uint32", 4},
    {"int32", "int32", 4},
    {"uint64", "uint64", 8},
    {"int64", "int64", 8},
    {"fp16", "float16", 2},
    {"bf16", "bfloat16", 2},
    {"fp32", "float32", 4},
    {"fp64", "float64", 8},
    {"fp8_e4m3fn", "float8_e4m3fn", 1},
    {"fp8_e4m3fnuz", "float8_e4m3fnuz", 1},
    {"fp8_e5m2", "float8_e5m2", 1},
    {"fp8_e5m2fnuz", "float8_e5m2fnuz", 1},
    {"fp8_e8m0", "float8_e8m0fnu", 1},
    {"fp4_e2m1", "float4_e2m1fn", 1},
    {"uint4", "uint4", 1},
    {"int4", "int4", 1},
    {"uint2", "uint2", 1},
    {"int2", "int2", 1},
});

// Calls `use` with a value of the C++ type that holds the bits of `type`.
template <class Use>
auto with_storage(DataType type, Use use) {
  switch (type) {
    case DataType::boolean:
    case DataType::uint8: return use(std::uint8_t{});
    case DataType::int8: return use(std::int8_t{});
    case DataType::fp16:
    case DataType::bf16:
    case DataType::uint16: return use(std::uint16_t{});
    case DataType::int16: return use(std::int16_t{});
    case DataType::uint32: return use(std::uint32_t{});
    case DataType::int32: return use(std::int32_t{});
    case DataType::uint64: return use(std::uint64_t{});
    case DataType::int64: return use(std::int64_t{});
    case DataType::fp32: return use(float{});
    case DataType::fp64: return use(double{});
    default:
      if (is_narrow(type)) return use(std::uint8_t{});
  }
  fail(ErrorCode::invalid_argument, "{} is no element type", static_cast<int>(type));
}

}  // namespace

std::size_t size_of(DataType type) { return type_infos.at(std::to_underlying(type)).size; }

std::string_view to_string(DataType type) { return type_infos.at(std::to_underlying(type)).name; }

DataType parse_data_type(std::string_view name) {
  std::string known;
  for (std::size_t i = 0; i < type_infos.size(); ++i) {
    if (name == type_infos[i].name || name == type_infos[i].numpy_name) return static_cast<DataType>(i);
    known += fmt::format("{}{}", i == 0 ? "" : ", ", type_infos[i].name);
  }
  fail(ErrorCode::invalid_argument, "type \"{}\" is not one of {}", name, known);
}

float fp16_to_float(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t shifted = (bits & 0x7FFFU) << 13;
  // Scaling by the difference of the exponents' biases handles subnormals too.
  const float magnitude = (bits & 0x7C00) == 0x7C00 ? std::bit_cast<float>(shifted | 0x7F800000)
                                                    : std::bit_cast<float>(shifted) * 0x1p112F;
  return std::bit_cast<float>(sign | std::bit_cast<std::uint32_t>(magnitude));
}

float bf16_to_float(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

std::uint16_t float_to_fp16(float value) {
  const std::uint32_t sign = std::bit_cast<std::uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  if (magnitude >= 65520.0F) return sign | 0x7C00;
  // The last bit of 0.5 weighs as much as that of a subnormal, so the addition does the rounding.
  if (magnitude < 0x1p-14F) return sign | (std::bit_cast<std::uint32_t>(magnitude + 0.5F) & 0x7FF);
  const std::uint32_t bits = std::bit_cast<std::uint32_t>(magnitude) - (112U << 23);
  return sign | (bits + 0xFFF + (bits >> 13 & 1)) >> 13;
}

std::uint16_t float_to_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

template <class Number>
Number read_element(DataType type, const std::byte* from) {
  return with_storage(type, [&](auto stored) {
    std::memcpy(&stored, from, sizeof stored);
    if (type == DataType::fp16) return static_cast<Number>(fp16_to_float(stored));
    if (type == DataType::bf16) return static_cast<Number>(bf16_to_float(stored));
    return static_cast<Number>(stored);
  });
}

template <class Number>
void write_element(DataType type, std::byte* to, Number value) {
  with_storage(type, [&]<class Stored>(Stored stored) {
    if (type == DataType::boolean) {
      stored = value != 0;
    } else if (is_half(type)) {
      stored = (type == DataType::fp16 ? float_to_fp16 : float_to_bf16)(static_cast<float>(value));
    } else {
      stored = static_cast<Stored>(value);
    }
    std::memcpy(to, &stored, sizeof stored);
  });
}

template double read_element(DataType, const std::byte*);
template std::int64_t read_element(DataType, const std::byte*);
template void write_element(DataType, std::byte*, double);
template void write_element(DataType, std::byte*, std::int64_t);

}  // namespace stoker
