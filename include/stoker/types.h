#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <stoker/export.h>

struct CUstream_st;

namespace stoker {

/// The type of a tensor's elements. Plans store these numbers, so they never change.
enum class DataType : std::uint8_t {
  boolean = 0,  ///< One byte, 0 or 1.
  uint8 = 1,
  int8 = 2,
  uint16 = 3,
  int16 = 4,
  uint32 = 5,
  int32 = 6,
  uint64 = 7,
  int64 = 8,
  fp16 = 9,
  bf16 = 10,
  fp32 = 11,
  fp64 = 12,

  // Narrow types, which are stored and converted but not computed in. An element takes the low bits of one
  // byte.
  fp8_e4m3fn = 13,
  fp8_e4m3fnuz = 14,
  fp8_e5m2 = 15,
  fp8_e5m2fnuz = 16,
  fp8_e8m0 = 17,
  fp4_e2m1 = 18,
  uint4 = 19,
  int4 = 20,
  uint2 = 21,
  int2 = 22,
};

/// Bytes per element.
STOKER_API std::size_t size_of(DataType type);
/// "bool", "uint8", "fp16" and so on.
STOKER_API std::string_view to_string(DataType type);
/// Reads what `to_string` writes, and NumPy's names such as "float16".
STOKER_API DataType parse_data_type(std::string_view name);

/// How an engine computes. Inputs and outputs keep the model's types whichever is chosen.
enum class Precision : std::uint8_t {
  fp32 = 0,
  tf32 = 1,  ///< As fp32, but the GPU's matmuls and convolutions round their operands to 10 bits.
  fp16 = 2,
  bf16 = 3,
};

STOKER_API std::string_view to_string(Precision precision);
STOKER_API Precision parse_precision(std::string_view name);

struct Device {
  enum class Kind : std::uint8_t { cpu, cuda };

  Kind kind = Kind::cpu;
  int index = 0;

  bool is_cuda() const { return kind == Kind::cuda; }
  bool operator==(const Device&) const = default;
};

constexpr Device cpu() { return {}; }
constexpr Device cuda(int index = 0) { return {Device::Kind::cuda, index}; }

/// "cpu" or "cuda:N".
STOKER_API std::string to_string(Device device);
/// Reads "cpu", "cuda" or "cuda:N".
STOKER_API Device parse_device(std::string_view name);

/// A `cudaStream_t` or `CUstream`. Null is CUDA's default stream. The CPU ignores it.
using Stream = CUstream_st*;

using Shape = std::vector<std::int64_t>;

/// Stands in a `Shape` for a dimension that varies between runs.
inline constexpr std::int64_t dynamic = -1;

/// The shapes that an input may take. Kernels are chosen for `opt`.
struct ShapeRange {
  Shape min, opt, max;

  ShapeRange() = default;
  ShapeRange(std::initializer_list<std::int64_t> fixed) : min(fixed), opt(fixed), max(fixed) {}
  ShapeRange(const Shape& fixed) : min(fixed), opt(fixed), max(fixed) {}
  ShapeRange(Shape min, Shape opt, Shape max)
      : min(std::move(min)), opt(std::move(opt)), max(std::move(max)) {}

  bool operator==(const ShapeRange&) const = default;
};

}  // namespace stoker
