#include "ops/narrow.h"

#include <array>
#include <cmath>
#include <limits>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

using enum DataType;

constexpr int fp32_mantissa = 23;
constexpr int fp32_bias = 127;

// A float with a sign, an exponent and a mantissa. Codes here leave out the sign.
struct Format {
  int mantissa;
  int bias;
  int largest;
  /// What a value above `largest` becomes, unless it saturates.
  int overflow;
  int nan;
  bool has_infinity = false;
};

Format format_of(DataType type) {
  switch (type) {
    case fp8_e4m3fn: return {3, 7, 0x7E, 0x7F, 0x7F};
    case fp8_e4m3fnuz: return {3, 8, 0x7F, 0x80, 0x80};
    case fp8_e5m2: return {2, 15, 0x7B, 0x7C, 0x7E, true};
    case fp8_e5m2fnuz: return {2, 16, 0x7F, 0x80, 0x80};
    default: return {1, 1, 0x7, 0x7, 0x8};
  }
}

// These use the code of minus zero for NaN.
bool has_unsigned_zero(DataType type) { return type == fp8_e4m3fnuz || type == fp8_e5m2fnuz; }

float value_of(DataType type, int code) {
  constexpr float nan = std::numeric_limits<float>::quiet_NaN();
  if (type == fp8_e8m0) return code == 0xFF ? nan : std::ldexp(1.0F, code - fp32_bias);
  const Format format = format_of(type);
  if (has_unsigned_zero(type) && code == format.nan) return nan;
  const int sign_bit = 1 << (bits_of(type) - 1);
  const float sign = (code & sign_bit) != 0 ? -1 : 1;
  code &= sign_bit - 1;
  if (code > format.largest) {
    return std::copysign(
        format.has_infinity && code == format.overflow ? std::numeric_limits<float>::infinity() : nan, sign);
  }
  const int exponent = code >> format.mantissa;
  const int significand = code - (std::max(exponent - 1, 0) << format.mantissa);
  return sign *
         std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - format.bias - format.mantissa);
}

Edge decode_float(Edge x) {
  std::array<float, 256> values{};
  for (int code = 0; code < std::ssize(values); ++code) values[code] = value_of(x->type, code);
  const Edge table =
      constant(*x->graph, {fp32, {std::ssize(values)}}, Bytes::copy_of(std::as_bytes(std::span(values))));
  return take(table, cast(bitcast(x, uint8), int32), 0);
}

Edge encode_float(Edge x, DataType type, bool saturate) {
  const Format format = format_of(type);
  const int dropped = fp32_mantissa - format.mantissa;
  const Edge magnitude = abs(x);
  const Edge bits = bitcast(magnitude, int32) - ((fp32_bias - format.bias) << fp32_mantissa);
  const Edge normal =
      shift_right(bits + ((1 << (dropped - 1)) - 1) + low_bits(shift_right(bits, dropped), 1), dropped);
  const Edge subnormal = cast(round(magnitude * std::ldexp(1.0, format.bias - 1 + format.mantissa)), int32);
  Edge code = select(less(magnitude, std::ldexp(1.0, 1 - format.bias)), subnormal, normal);
  code = keep_if(less_equal(code, format.largest), code, saturate ? format.largest : format.overflow);
  code = keep_if(~is_nan(x), code, format.nan);

  Edge is_negative = less(bitcast(x, int32), 0);
  if (has_unsigned_zero(type)) is_negative = is_negative & greater(code, 0);
  return code | shift_left(cast(is_negative, int32), bits_of(type) - 1);
}

Edge encode_exponent(Edge x, const Encoding& encoding) {
  using enum Encoding::Rounding;
  constexpr int step = 1 << fp32_mantissa;
  const Encoding::Rounding rounding = encoding.exponent_rounding;
  const Edge bits = bitcast(abs(x), uint32);
  const Edge code = shift_right(bits + (rounding == up        ? step - 1
                                        : rounding == nearest ? step / 2
                                                              : 0),
                                fp32_mantissa);
  // The least value, of code 0, is a subnormal in fp32.
  constexpr int least = step / 2;
  const Edge within = keep_if(greater(bits, least), minimum(code, encoding.saturate ? 0xFE : 0xFF));
  return keep_if(encoding.saturate ? ~is_nan(x) : greater_equal(bits, least), within, 0xFF);
}

bool is_narrow_integer(DataType type) { return type >= uint4 && type <= int2; }

}  // namespace

int bits_of(DataType type) {
  if (type == uint2 || type == int2) return 2;
  if (type == uint4 || type == int4 || type == fp4_e2m1) return 4;
  return 8 * static_cast<int>(size_of(type));
}

Edge unpack_bits(Edge bytes, int bits) {
  if (bits == 8) return bytes;
  const Edge shifts = cast(iota(*bytes->graph, 8 / bits) * bits, uint8);
  const Edge fields = low_bits(ir::map(Opcode::shift_right, {unsqueeze(bytes, {-1}), shifts}), bits);
  return flatten(fields, bytes->rank() - 1, fields->rank());
}

std::optional<std::pair<double, double>> integer_range(DataType type) {
  if (!is_integer(type) && !is_narrow_integer(type)) return std::nullopt;
  const double count = std::ldexp(1.0, bits_of(type));
  const double least = is_signed_integer(type) || type == int4 || type == int2 ? -count / 2 : 0;
  return std::pair(least, least + count - 1);
}

Edge decode(Edge x) {
  if (!is_narrow(x->type)) return x;
  if (!is_narrow_integer(x->type)) return decode_float(x);
  const Edge field = low_bits(bitcast(x, int8), bits_of(x->type));
  const double sign_bit = -integer_range(x->type)->first;
  return sign_bit == 0 ? field : (field ^ number_like(field, sign_bit)) - sign_bit;
}

Edge convert(Edge x, DataType type, const Encoding& encoding) {
  if (x->type == type) return x;
  x = decode(x);
  if (!is_narrow(type)) return cast_sizes(x, type);
  const Edge code = is_narrow_integer(type) ? low_bits(cast(x, int32), bits_of(type))
                    : type == fp8_e8m0      ? encode_exponent(cast(x, fp32), encoding)
                                            : encode_float(cast(x, fp32), type, encoding.saturate);
  return bitcast(cast(code, uint8), type);
}

}  // namespace stoker::ops
