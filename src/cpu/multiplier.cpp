#include "cpu/multiplier.h"

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/memory.h"

namespace stoker::kernels {
namespace {

constexpr Index plain_lanes = 8;

template <class T>
void multiply_plainly(const Product& product) {
  const Region& region = product.region;
  for (Index row = 0; row < region.rows; ++row) {
    T* to = product.output.tile.row<T>(region.row + row) + region.column;
    std::array<T, plain_lanes> sums{};
    if (product.output.accumulates) std::copy_n(to, region.columns, sums.begin());
    const T* b = as<T>(product.b);
    for (Index segment = 0; segment < product.segments; ++segment) {
      const std::byte* a = product.a[segment * region.rows + row] + product.a_offset;
      for (Index k = 0; k < product.depth; ++k, b += plain_lanes) {
        const T factor = *as<T>(a + k * product.a_step);
#pragma GCC unroll 8
        for (Index i = 0; i < plain_lanes; ++i) sums[i] += factor * b[i];
      }
    }
    std::copy_n(sums.begin(), region.columns, to);
  }
}

}  // namespace

Multiplier find_multiplier(DataType type) {
  // Unsigned arithmetic wraps, and gives the same bits.
  switch (type) {
    case DataType::int32: return int32_multiplier();
    case DataType::int64: return {multiply_plainly<std::uint64_t>, plain_lanes, 1};
    case DataType::fp64: return {multiply_plainly<double>, plain_lanes, 1};
    default: return vector_multiplier();
  }
}

}  // namespace stoker::kernels
