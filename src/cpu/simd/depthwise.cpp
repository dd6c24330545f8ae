#include "cpu/depthwise.h"

#include <algorithm>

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

constexpr int span_of(int taps, int stride) { return (tile_pixels - 1) * stride + taps; }

/// What a tile reads of one strip.
struct Piece {
  const std::byte* x;
  Index step;
  /// The pixels that exist, counted from `x`.
  Index begin, end;
  Index channels;
};

// Each pixel of x is loaded once, and goes to every sum that it is a tap of. Only the `margin` at either end
// is checked for being there.
template <int taps, int stride, int margin, class Arrange>
HWY_INLINE void add_piece(Sums<tile_pixels, 1>& sums, Piece piece, const float* weights, Index tap_stride,
                          const Arrange& arrange) {
  constexpr int span = span_of(taps, stride);
  Vector factors[taps];
  STOKER_UNROLLED for (int tap = 0; tap < taps; ++tap) factors[tap] = load(weights + tap * tap_stride);
  STOKER_UNROLLED for (int at = 0; at < span; ++at) {
    if (at >= span - margin && at >= piece.end) break;
    // An address can add one or two steps for nothing.
    if (at > 0 && at % 3 == 0) piece.x = opaque(piece.x + 3 * piece.step);
    if (at < margin && at < piece.begin) continue;
    const Vector input = arrange(load(as<float>(piece.x + at % 3 * piece.step), piece.channels));
    STOKER_UNROLLED for (int tap = 0; tap < taps; ++tap) {
      const int pixel = (at - tap) / stride;
      if (at < tap || (at - tap) % stride != 0 || pixel >= tile_pixels) continue;
      sums.at[pixel][0] = add_product(sums.at[pixel][0], input, factors[tap]);
    }
  }
}

// One pass for each member of a group, in which every lane sees that member of its own group.
template <int taps, int stride, int margin>
HWY_INLINE void add_grouped_piece(Sums<tile_pixels, 1>& sums, const Piece& piece, const float* weights,
                                  int group_size) {
  const auto first_members = hn::Iota(ints, 0) & hn::Set(ints, -group_size);
  for (int member = 0; member < group_size; ++member) {
    const auto sources = hn::IndicesFromVec(floats, first_members + hn::Set(ints, member));
    add_piece<taps, stride, margin>(sums, piece, weights + member * lanes, group_size * lanes,
                                    [&](Vector x) HWY_ATTR { return hn::TableLookupLanes(x, sources); });
  }
}

// One tile in each vector of channels from `begin` up to `end`. A tile that is whole has all its pixels and
// channels, and lacks no more of x than a filter's usual padding.
template <int taps, int stride, bool is_grouped, bool is_whole>
HWY_NOINLINE HWY_FLATTEN void convolve_tiles(const DepthwiseLine& line, Index pixel, Index begin, Index end) {
  constexpr int margin = is_whole ? taps / 2 : span_of(taps, stride);
  const Index group_size = is_grouped ? line.group_size : 1;
  const Index first = pixel * stride;
  const Index pixels = is_whole ? tile_pixels : line.region.rows - pixel;
  const std::byte* x = line.x + first * line.step + begin * sizeof(float);
  const float* filters = line.weights + begin * line.taps * group_size;
  for (Index channel = begin; channel < end;
       channel += lanes, x += sizeof(Vector), filters += line.taps * group_size * lanes) {
    const Index channels = is_whole ? lanes : end - channel;
    Sums<tile_pixels, 1> sums;
    for (const DepthwiseLine::Strip& strip : line.strips) {
      const Piece piece{x + strip.offset, line.step, strip.begin - first, strip.end - first, channels};
      const float* weights = filters + strip.first_tap * lanes * group_size;
      if constexpr (is_grouped) {
        add_grouped_piece<taps, stride, margin>(sums, piece, weights, static_cast<int>(group_size));
      } else {
        add_piece<taps, stride, margin>(sums, piece, weights, lanes,
                                        [](Vector input) HWY_ATTR { return input; });
      }
    }
    sums.write(line.output, {line.region.row + pixel, pixels, channel, channels});
  }
}

template <int taps, int stride, bool is_grouped = false>
void convolve_line(const DepthwiseLine& line) {
  constexpr int margin = taps / 2;
  const auto [row, pixels, column, columns] = line.region;
  for (Index pixel = 0; pixel < pixels; pixel += tile_pixels) {
    const auto is_nearly_whole = [first = pixel * stride](const DepthwiseLine::Strip& strip) {
      return strip.begin - first <= margin && strip.end - first >= span_of(taps, stride) - margin;
    };
    const bool is_whole = pixel + tile_pixels <= pixels && std::ranges::all_of(line.strips, is_nearly_whole);
    const Index whole = is_whole ? columns / lanes * lanes : 0;
    if (whole > 0) convolve_tiles<taps, stride, is_grouped, true>(line, pixel, column, column + whole);
    if (whole < columns)
      convolve_tiles<taps, stride, is_grouped, false>(line, pixel, column + whole, column + columns);
  }
}

}  // namespace

DepthwiseRoutine find_depthwise_routine(Index taps, Index stride, Index group_size) {
  const auto is = [&](int wanted_taps, int wanted_stride) {
    return taps == wanted_taps && stride == wanted_stride;
  };
  if (group_size > 1)
    return is(1, 1) ? convolve_line<1, 1, true> : is(3, 1) ? convolve_line<3, 1, true> : nullptr;
  if (is(1, 1)) return convolve_line<1, 1>;
  if (is(3, 1)) return convolve_line<3, 1>;
  if (is(3, 2)) return convolve_line<3, 2>;
  if (is(5, 1)) return convolve_line<5, 1>;
  if (is(5, 2)) return convolve_line<5, 2>;
  return is(7, 1) ? convolve_line<7, 1> : nullptr;
}

}  // namespace stoker::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stoker::kernels {

HWY_EXPORT(find_depthwise_routine);

DepthwiseRoutine find_depthwise_routine(Index taps, Index stride, Index group_size) {
  return HWY_DYNAMIC_DISPATCH(find_depthwise_routine)(taps, stride, group_size);
}

}  // namespace stoker::kernels
#endif
