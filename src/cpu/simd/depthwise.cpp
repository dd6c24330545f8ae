#include "cpu/depthwise.h"

#include "cpu/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "cpu/simd/depthwise.cpp"
#include <hwy/foreach_target.h>
// The header below is read again for each instruction set.
#include "cpu/simd/sums-inl.h"

HWY_BEFORE_NAMESPACE();
namespace stoker::kernels::HWY_NAMESPACE {
namespace {

// These sums, seven weights and an input fit in 16 registers.
constexpr int tile_pixels = 7;

// Each pixel of x is loaded once, and goes to every sum that it is a tap of. `begin` and `end` count from
// `x`.
template <int taps, int stride>
HWY_INLINE void add_strip(Sums<tile_pixels, 1>& sums, const std::byte* x, Index step, const float* weights,
                          Index begin, Index end, Index channels) {
  constexpr int span = (tile_pixels - 1) * stride + taps;
  Vector factors[taps];
  STOKER_UNROLLED for (int tap = 0; tap < taps; ++tap) factors[tap] = load(weights + tap * lanes);
  STOKER_UNROLLED for (int at = 0; at < span; ++at, x += step) {
    if (at >= end) break;
    if (at < begin) continue;
    const Vector input = load(as<float>(x), channels);
    STOKER_UNROLLED for (int tap = 0; tap < taps; ++tap) {
      const int pixel = (at - tap) / stride;
      if (at < tap || (at - tap) % stride != 0 || pixel >= tile_pixels) continue;
      sums.at[pixel][0] = hn::MulAdd(input, factors[tap], sums.at[pixel][0]);
    }
  }
}

template <int taps, int stride>
HWY_INLINE void convolve_tile(const DepthwiseLine& line, Index pixel, Index channel, Index channels) {
  const Index first = pixel * stride;
  const std::byte* x = line.x + first * line.step + channel * sizeof(float);
  const float* weights = line.weights + channel * line.taps;
  Sums<tile_pixels, 1> sums;
  for (const DepthwiseLine::Strip& strip : line.strips) {
    add_strip<taps, stride>(sums, x + strip.offset, line.step, weights + strip.first_tap * lanes,
                            strip.begin - first, strip.end - first, channels);
  }
  sums.write(line.output, {line.region.row + pixel, line.region.rows - pixel, channel, channels});
}

template <int taps, int stride>
HWY_FLATTEN void convolve_line(const DepthwiseLine& shared) {
  // A copy cannot be changed by the stores, so nothing is loaded twice.
  const DepthwiseLine line = shared;
  for (Index pixel = 0; pixel < line.region.rows; pixel += tile_pixels) {
    for_each_vector(line.region.columns, [&](Index channel, Index count) HWY_ATTR {
      convolve_tile<taps, stride>(line, pixel, channel, count);
    });
  }
}

template <int stride>
DepthwiseRoutine with_stride(Index taps) {
  switch (taps) {
    case 3: return convolve_line<3, stride>;
    case 5: return convolve_line<5, stride>;
    default: return nullptr;
  }
}

}  // namespace

DepthwiseRoutine find_depthwise_routine(Index taps, Index stride) {
  if (stride == 1 && taps == 1) return convolve_line<1, 1>;
  if (stride == 1 && taps == 7) return convolve_line<7, 1>;
  if (stride == 1) return with_stride<1>(taps);
  return stride == 2 ? with_stride<2>(taps) : nullptr;
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(find_depthwise_routine);

DepthwiseRoutine find_depthwise_routine(Index taps, Index stride) {
  return HWY_DYNAMIC_DISPATCH(find_depthwise_routine)(taps, stride);
}

}  // namespace stoker::kernels
#endif
