#include "cpu/winograd.h"

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/winograd.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

constexpr float a = winograd_near;
constexpr float b = winograd_far;

// Each transform works in place along one axis.

HWY_INLINE void forward(Vector (&d)[4]) {
  const Vector d1 = d[1];
  d[0] -= d[2];
  d[3] -= d1;
  d[1] = d[2] + d1;
  d[2] -= d1;
}

HWY_INLINE void backward(Vector (&m)[4]) {
  m[0] += m[1] + m[2];
  m[1] += m[3] - m[2];
}

HWY_INLINE Vector times_plus(float factor, Vector x, Vector sum) { return hn::MulAdd(splat(factor), x, sum); }

HWY_INLINE void forward(Vector (&d)[6]) {
  const Vector near_even = times_plus(-b * b, d[2], d[4]);
  const Vector near_odd = times_plus(-b * b, d[1], d[3]);
  const Vector far_even = times_plus(-a * a, d[2], d[4]);
  const Vector far_odd = times_plus(-a * a, d[1], d[3]);
  d[0] = times_plus(a * a * b * b, d[0], times_plus(-a * a - b * b, d[2], d[4]));
  d[5] = times_plus(a * a * b * b, d[1], times_plus(-a * a - b * b, d[3], d[5]));
  d[1] = times_plus(a, near_odd, near_even);
  d[2] = times_plus(-a, near_odd, near_even);
  d[3] = times_plus(b, far_odd, far_even);
  d[4] = times_plus(-b, far_odd, far_even);
}

HWY_INLINE void backward(Vector (&m)[6]) {
  const Vector near_even = m[1] + m[2];
  const Vector near_odd = m[1] - m[2];
  const Vector far_even = m[3] + m[4];
  const Vector far_odd = m[3] - m[4];
  m[0] += near_even + far_even;
  m[1] = times_plus(a, near_odd, splat(b) * far_odd);
  m[2] = times_plus(a * a, near_even, splat(b * b) * far_even);
  m[3] = times_plus(a * a * a, near_odd, times_plus(b * b * b, far_odd, m[5]));
}

template <int m>
HWY_FLATTEN void transform_input(Tile to, Matrix x, Region within, Index channels) {
  constexpr int side = m + 2;
  for (Index channel = 0; channel < channels; channel += lanes) {
    Vector square[side][side];
    for (int row = 0; row < side; ++row) {
      const bool has_row = row >= within.row && row < within.row + within.rows;
      Vector line[side];
      STOKER_UNROLLED for (int i = 0; i < side; ++i) {
        const bool exists = has_row && i >= within.column && i < within.column + within.columns;
        line[i] = exists ? load(as<float>(x.at(row, i)) + channel, channels - channel) : splat(0);
      }
      forward(line);
      STOKER_UNROLLED for (int i = 0; i < side; ++i) square[i][row] = line[i];
    }
    for (int column = 0; column < side; ++column) {
      forward(square[column]);
      STOKER_UNROLLED for (int i = 0; i < side; ++i)
          store(square[column][i], to.row<float>(i * side + column) + channel);
    }
  }
}

template <int m>
HWY_FLATTEN void transform_output(const Output& shared, Tile from, Region region, Index lines, Index width) {
  constexpr int side = m + 2;
  const Output to = shared;
  for (Index channel = 0; channel < region.columns; channel += lanes) {
    Vector square[m][side];
    for (int column = 0; column < side; ++column) {
      Vector line[side];
      STOKER_UNROLLED for (int i = 0; i < side; ++i) line[i] =
          load(from.row<float>(i * side + column) + channel);
      backward(line);
      STOKER_UNROLLED for (int i = 0; i < m; ++i) square[i][column] = line[i];
    }
    for (Index row = 0; row < lines; ++row) {
      backward(square[row]);
      Sums<m, 1> sums;
      STOKER_UNROLLED for (int i = 0; i < m; ++i) sums.at[i][0] = square[row][i];
      sums.write(to,
                 {region.row + row * width, region.rows, region.column + channel, region.columns - channel});
    }
  }
}

}  // namespace

WinogradTransforms winograd_transforms(Index m) {
  if (m == 2) return {transform_input<2>, transform_output<2>};
  return {transform_input<4>, transform_output<4>};
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(winograd_transforms);

WinogradTransforms winograd_transforms(Index m) { return HWY_DYNAMIC_DISPATCH(winograd_transforms)(m); }

}  // namespace stoker::kernels
#endif
