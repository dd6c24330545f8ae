// Depthwise convolution. A thread keeps the filters of a few channels in registers, and makes a small tile of
// outputs, loading each input of that tile once.

#pragma once

#include "scalar.cuh"
#include "sync.cuh"

template <int size_, int stride_, int dilation_, int tile_>
struct Axis {
  static constexpr int size = size_, stride = stride_, dilation = dilation_, tile = tile_;
  /// The inputs that a tile touches are this far apart, and this many.
  static constexpr int step = tile == 1 ? dilation : 1;
  static constexpr int reach = ((tile - 1) * stride + (size - 1) * dilation) / step + 1;

  /// The tap through which an output of the tile sees one of its inputs, or -1.
  DEVICE static constexpr int tap(int output, int input) {
    const int distance = input * step - output * stride;
    return distance >= 0 && distance % dilation == 0 && distance / dilation < size ? distance / dilation : -1;
  }
};

template <class P>
DEVICE void run(const P& p) {
  using Y = typename P::Y;
  using X = typename P::X;
  using Values = Vec<float, P::lanes>;

  Unsigned rest = Unsigned(blockIdx.x) * P::threads + threadIdx.x;
  const auto take = [&](Unsigned count) {
    const Unsigned position = rest % count;
    rest /= count;
    return Index(position);
  };
  const Index vector = take(p.vectors());
  const Index left = take(ceil_div(p.width(), X::tile)) * X::tile;
  const Index top = take(ceil_div(p.height(), Y::tile)) * Y::tile;
  const Index image = rest;

  Packed<float, P::lanes> filter[Y::size][X::size];
  UNROLLED(y, Y::size) UNROLLED(x, X::size) {
    filter[y][x] = load<P::lanes>(p.weights() + ((y * X::size + x) * p.vectors() + vector) * P::lanes);
  }
  await_predecessor();
  if (image >= p.images()) return;

  const auto row_of = [&](int y) { return min(top + y, p.height() - 1); };
  const auto column_of = [&](int x) { return min(left + x, p.width() - 1); };
  typename P::Operands operands[Y::tile][X::tile];
  UNROLLED(y, Y::tile) UNROLLED(x, X::tile) operands[y][x] = p.fetch(image, row_of(y), column_of(x), vector);

  Values sums[Y::tile][X::tile] = {};
  UNROLLED(row, Y::reach) UNROLLED(column, X::reach) {
    const Values input =
        p.input(image, top * Y::stride + row * Y::step, left * X::stride + column * X::step, vector);
    UNROLLED(y, Y::tile) UNROLLED(x, X::tile) {
      if (Y::tap(y, row) < 0 || X::tap(x, column) < 0) continue;
      UNROLLED(lane, P::lanes)
      sums[y][x][lane] += input[lane] * filter[Y::tap(y, row)][X::tap(x, column)][lane];
    }
  }

  UNROLLED(y, Y::tile) UNROLLED(x, X::tile) {
    if (top + y < p.height() && left + x < p.width())
      p.finish(image, top + y, left + x, vector, operands[y][x], sums[y][x]);
  }
}
