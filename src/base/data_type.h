#pragma once

#include <stoker/types.h>

#include <cstddef>
#include <cstdint>

namespace stoker {

inline constexpr DataType last_data_type = DataType::int2;

constexpr bool is_narrow(DataType type) { return type > DataType::fp64 && type <= last_data_type; }
constexpr bool is_half(DataType type) { return type == DataType::fp16 || type == DataType::bf16; }
constexpr bool is_float(DataType type) { return type >= DataType::fp16 && type <= DataType::fp64; }
constexpr bool is_integer(DataType type) { return type >= DataType::uint8 && type <= DataType::int64; }
constexpr bool is_signed_integer(DataType type) {
  return type == DataType::int8 || type == DataType::int16 || type == DataType::int32 ||
         type == DataType::int64;
}

float fp16_to_float(std::uint16_t bits);
float bf16_to_float(std::uint16_t bits);
/// Both round to the nearest value, and ties to even.
std::uint16_t float_to_fp16(float value);
std::uint16_t float_to_bf16(float value);

/// One element of any type, at any alignment. `Number` is `double` or `std::int64_t`.
template <class Number>
Number read_element(DataType type, const std::byte* from);
template <class Number>
void write_element(DataType type, std::byte* to, Number value);

}  // namespace stoker
