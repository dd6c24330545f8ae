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
  d[0] = d[2] - d[0];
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

// These two pairs are for a stride. Only the even entries are transformed, and each odd one joins one output.

HWY_INLINE void forward(Vector (&d)[5]) {
  d[0] = d[2] - d[0];
  d[4] -= d[2];
}

HWY_INLINE void backward(Vector (&m)[5]) {
  m[0] += m[1] + m[2];
  m[1] = m[2] + m[3] + m[4];
}

HWY_INLINE void forward(Vector (&d)[9]) {
  Vector steps[4];
  STOKER_UNROLLED for (int i = 0; i < 4; ++i) steps[i] = times_plus(-b, d[2 * i], d[2 * i + 2]);
  d[6] = times_plus(-a * a, d[2], d[6]);
  d[0] = times_plus(-a * a, steps[0], steps[2]);
  d[2] = times_plus(a, steps[1], steps[2]);
  d[4] = times_plus(-a, steps[1], steps[2]);
  d[8] = times_plus(-a * a, steps[1], steps[3]);
}

HWY_INLINE void backward(Vector (&m)[9]) {
  const Vector near_even = m[2] + m[4];
  const Vector near_odd = m[2] - m[4];
  m[0] += near_even + m[6] + m[1];
  m[1] = times_plus(a, near_odd, times_plus(b, m[6], m[3]));
  m[2] = times_plus(a * a, near_even, times_plus(b * b, m[6], m[5]));
  m[3] = times_plus(a * a * a, near_odd, times_plus(b * b * b, m[6], m[7] + m[8]));
}

// One vector of channels. `read(row, column, at)` gives a pixel's.
template <int side>
HWY_INLINE void transform_square(Tile to, Matrix x, const auto& read) {
  Vector square[side][side];
  for (int row = 0; row < side; ++row, x.data += x.row_stride) {
    Vector line[side];
    const std::byte* at = x.data;
    STOKER_UNROLLED for (int i = 0; i < side; ++i, at = opaque(at + x.column_stride)) line[i] =
        read(row, i, as<float>(at));
    forward(line);
    STOKER_UNROLLED for (int i = 0; i < side; ++i) square[i][row] = line[i];
  }
  for (int column = 0; column < side; ++column, to.data += to.stride) {
    Vector line[side];
    STOKER_UNROLLED for (int i = 0; i < side; ++i) line[i] = square[column][i];
    forward(line);
    std::byte* at = to.data;
    STOKER_UNROLLED for (int i = 0; i < side; ++i, at = opaque(at + side * to.stride))
        store(line[i], as<float>(at));
  }
}

template <int side>
HWY_FLATTEN void transform_input(Tile to, Matrix x, Region within, Index channels) {
  const auto existing = [](Index first, Index count) {
    const auto below = [](Index end) { return (1U << std::clamp<Index>(end, 0, side)) - 1; };
    return below(first + count) & ~below(first);
  };
  const unsigned rows = existing(within.row, within.rows), columns = existing(within.column, within.columns);
  for_each_vector(channels, [&](Index channel, Index count) HWY_ATTR {
    const auto transform = [&](const auto& read) HWY_ATTR {
      transform_square<side>({to.data + channel * sizeof(float), to.stride},
                             {x.data + channel * sizeof(float), x.row_stride, x.column_stride}, read);
    };
    if ((rows & columns) == existing(0, side))
      return transform([&](int, int, const float* at) HWY_ATTR { return load(at, count); });
    transform([&](int row, int column, const float* at) HWY_ATTR {
      return (rows >> row & columns >> column & 1) != 0 ? load(at, count) : splat(0);
    });
  });
}

template <int m, int side>
HWY_FLATTEN void transform_output(const Output& shared, Tile from, Region region, Index lines, Index width) {
  const Output to = shared;
  const auto transform = [&](Index channel, Index count, Index pixels) HWY_ATTR {
    Vector square[m][side];
    for (int column = 0; column < side; ++column) {
      Vector line[side];
      const std::byte* at = from.row<std::byte>(column) + channel * sizeof(float);
      STOKER_UNROLLED for (int i = 0; i < side; ++i, at = opaque(at + side * from.stride)) line[i] =
          load(as<float>(at));
      backward(line);
      STOKER_UNROLLED for (int i = 0; i < m; ++i) square[i][column] = line[i];
    }
    for (Index row = 0; row < lines; ++row) {
      Vector line[side];
      STOKER_UNROLLED for (int i = 0; i < side; ++i) line[i] = square[row][i];
      backward(line);
      Sums<m, 1> sums;
      STOKER_UNROLLED for (int i = 0; i < m; ++i) sums.at[i][0] = line[i];
      sums.write(to, {region.row + row * width, pixels, region.column + channel, count});
    }
  };
  Index channel = 0;
  for (; region.rows >= m && channel + lanes <= region.columns; channel += lanes)
    transform(channel, lanes, m);
  for (; channel < region.columns; channel += lanes)
    transform(channel, region.columns - channel, region.rows);
}

template <int m, int stride>
constexpr WinogradTransforms transforms{transform_input<winograd_span(m, stride)>,
                                        transform_output<m, winograd_span(m, stride)>};

}  // namespace

WinogradTransforms winograd_transforms(Index m, Index stride) {
  if (stride == 1) return m == 2 ? transforms<2, 1> : transforms<4, 1>;
  return m == 2 ? transforms<2, 2> : transforms<4, 2>;
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(winograd_transforms);

WinogradTransforms winograd_transforms(Index m, Index stride) {
  return HWY_DYNAMIC_DISPATCH(winograd_transforms)(m, stride);
}

}  // namespace stoker::kernels
#endif
