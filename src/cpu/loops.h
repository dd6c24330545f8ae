#pragma once

#include <stoker/types.h>

#include <cstddef>
#include <limits>
#include <numbers>

#include "cpu/layout.h"
#include "scalar/opcode.h"

namespace stoker::kernels {

/// gelu_tanh(x) is x * sigmoid(scale * x * (1 + cubic * x * x)).
inline constexpr double gelu_tanh_scale = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr double gelu_tanh_cubic = 0.044715;

/// Rows of adjacent elements. A stride of 0 repeats one row.
struct Tile {
  std::byte* data;
  Index stride;

  template <class T>
  T* row(Index index) const {
    return reinterpret_cast<T*>(data + index * stride);
  }
  Tile from(Index index) const { return {data + index * stride, stride}; }
};

/// Applies one opcode to tiles, row after row. The result may be an operand, or hold an operand's later rows.
using Loop = void (*)(Tile result, const Tile* operands, Index rows, Index columns);

/// The loop for a valid instruction, given the type of its last operand and that of its result.
Loop find_loop(scalar::Opcode opcode, DataType operand, DataType result);

/// The same in vector instructions, or null where there is none.
Loop find_vector_loop(scalar::Opcode opcode, DataType operand);
Loop find_vector_cast(DataType from, DataType to);

/// x * sigmoid(x) in fp32.
Loop silu_loop();

/// x * scale + shift, clamped, in fp32. Each stage rounds as it would alone, and its default changes nothing.
struct Ramp {
  float scale = 1, shift = -0.0F;
  float low = -std::numeric_limits<float>::infinity(), high = std::numeric_limits<float>::infinity();
  /// Whether x is first rounded towards zero, and a NaN made 0.
  bool truncates = false;

  void apply(Tile result, Tile x, Index rows, Index columns) const;
};

}  // namespace stoker::kernels
