#include "ops/fourier.h"

#include <cmath>
#include <functional>
#include <numbers>

#include "ops/complex.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

constexpr std::int64_t longest_radix = 64;
// Up to here, one product costs less than the three padded transforms that would replace it.
constexpr std::int64_t longest_direct = 512;

// The root of unity of this order, to each of these powers.
Complex root_to_the(Edge powers, const Dim& order, double direction) {
  const Edge whole = dim_value(*powers->graph, order);
  const Edge turns =
      cast(ir::map(Opcode::rem, {powers, whole}), DataType::fp64) / cast(whole, DataType::fp64);
  const Edge angle = turns * (2 * std::numbers::pi * direction);
  // Half a turn is exactly real, so that the last bin of a real signal is, and its phase has one sign.
  return {cos(angle), keep_if(~equal(turns, 0.5), sin(angle))};
}

// [rows, columns], with row * column as the power.
Complex roots(Graph& graph, const Dim& rows, const Dim& columns, const Dim& order, double direction) {
  const Edge powers = along(iota(graph, rows), 0, 2) * iota(graph, columns);
  const Edge within = ir::map(Opcode::rem, {powers, dim_value(graph, order)});
  return root_to_the(iota(graph, order), order, direction).each([&](Edge part) {
    return take(part, within, 0);
  });
}

// Splits a length into factors that are short, but perhaps for the last.
Dims factors_of(std::int64_t length) {
  Dims factors;
  while (length > longest_radix) {
    auto radix = std::min(longest_radix, static_cast<std::int64_t>(std::sqrt(length)));
    while (length % radix != 0) --radix;
    if (radix == 1) break;
    factors.emplace_back(radix);
    length /= radix;
  }
  factors.emplace_back(length);
  return factors;
}

// Three factors of about one size, whose product is at least `least`.
Dims factors_beyond(const Dim& least) {
  Dim side = 1;
  for (std::int64_t power = 1; power <= 1024; power *= 2)
    side = max(side, 2 * power * less(power * power * power, least));
  const Dim last = max(ceil_div(least, side * side), 1);
  // It is never over a side. Memory is planned for the bound on their product, where there is one.
  return {side, side, least.bounds().max == shape::infinity ? last : min(last, side)};
}

// The transforms go along the last axis of matrices, and are unscaled.

// By Cooley and Tukey's splitting. The factors make up the length.
Complex transform_in_stages(const Complex& x, std::span<const Dim> factors, double direction) {
  Graph& graph = *x.real->graph;
  const Dim length = size(x.real, -1);
  if (factors.size() == 1) return multiply(x, roots(graph, length, length, length, direction), ir::matmul);
  const Dim& radix = factors.front();
  const Dim rest = shape::product(factors.subspan(1));
  Complex y = transform_in_stages(
      x.each([&](Edge part) { return transpose_matrix(unflatten(part, -1, {radix, rest})); }),
      factors.first(1), direction);
  y = multiply(y, roots(graph, rest, radix, length, direction), std::multiplies());
  y = transform_in_stages(y.each(transpose_matrix), factors.subspan(1), direction);
  return y.each([&](Edge part) { return reshape(transpose_matrix(part), x.real->shape); });
}

Edge fit(Edge x, const Dim& length) { return pad_axis(x, -1, 0, length - size(x, -1)); }

// By Bluestein's identity, 2 j k = j^2 + k^2 - (k - j)^2, it is a convolution, which may be padded to any
// length.
Complex transform_by_chirps(const Complex& x, double direction) {
  Graph& graph = *x.real->graph;
  const Dim length = size(x.real, -1);
  const Dims factors = factors_beyond(2 * length - 1);
  const Dim padded = shape::product(factors);
  const auto chirp = [&](Edge k, double sign) { return root_to_the(k * k, max(2 * length, 1), sign); };
  const Edge bins = iota(graph, length);
  const Edge lags = along(iota(graph, padded), 1, 2);

  const Complex signal = multiply(x, chirp(bins, direction), std::multiplies()).each([&](Edge part) {
    return fit(part, padded);
  });
  const Complex filter = chirp(minimum(lags, dim_value(graph, padded) - lags), -direction);
  Complex y = multiply(transform_in_stages(signal, factors, -1), transform_in_stages(filter, factors, -1),
                       std::multiplies());
  y = transform_in_stages(y, factors, 1).each([&](Edge part) {
    return slice_axis(part, -1, 0, length) / dim_like(part, padded);
  });
  y = multiply(y, chirp(bins, direction), std::multiplies());
  if (!x.imaginary)
    y.imaginary = keep_if(greater(bins, 0) & ~equal(bins * 2, dim_value(graph, length)), y.imaginary);
  return y;
}

// Its tables are sized for a short length, since memory is planned for both ways at any length.
Complex transform_if_short(const Complex& x, double direction) {
  const Dim length = size(x.real, -1), shortened = min(length, longest_direct);
  const Complex first = x.each([&](Edge part) { return slice_axis(part, -1, 0, shortened); });
  return transform_in_stages(first, Dims{shortened}, direction).each([&](Edge part) {
    return fit(part, length);
  });
}

Complex transform(const Complex& x, double direction) {
  const Dim length = size(x.real, -1);
  const Dims factors = length.is_constant() ? factors_of(length.value()) : Dims{length};
  const Dim is_short = less_equal(factors.back(), longest_direct);
  if (is_short == 1) return transform_in_stages(x, factors, direction);
  if (is_short == 0) return transform_by_chirps(x, direction);

  const auto way = [&](bool is_direct) {
    return [&, is_direct](Region& region) {
      const Complex inner = x.each([&](Edge part) { return region.capture(part); });
      const Complex y =
          is_direct ? transform_if_short(inner, direction) : transform_by_chirps(inner, direction);
      return Values{y.real, y.imaginary};
    };
  };
  const Values y =
      branch(cast(dim_value(*x.real->graph, is_short), DataType::boolean), way(true), way(false)).value();
  return {std::get<Edge>(y[0]), std::get<Edge>(y[1])};
}

// With the transformed axis last, behind a new first axis that makes even a vector a matrix.
Complex take_apart(Edge x, int axis) {
  expect(axis_of(x, axis) < x->rank() - 1, "a signal's last axis must hold its parts");
  return Complex::from_pairs(unsqueeze(move_axis(cast(x, DataType::fp64), axis, -2), {0}));
}

Edge put_together(const Complex& x, int axis, DataType type) {
  return cast(move_axis(squeeze(x.pairs(), {0}), -2, axis), type);
}

}  // namespace

Edge fourier_transform(Edge signal, int axis, const Dim& length, bool one_sided) {
  const Complex spectrum =
      transform(take_apart(signal, axis).each([&](Edge part) { return fit(part, length); }), -1);
  const Dim bins = one_sided ? length / 2 + 1 : length;
  return put_together(spectrum.each([&](Edge part) { return slice_axis(part, -1, 0, bins); }), axis,
                      signal->type);
}

Edge inverse_fourier_transform(Edge spectrum, int axis, const Dim& length, bool one_sided) {
  Complex x = take_apart(spectrum, axis).each([&](Edge part) { return fit(part, length); });
  if (one_sided) {
    // A bin counts again for its missing mirror image, unless it is its own.
    const Edge doubled = positions(x.real, -1) * 2;
    const Edge end = dim_like(doubled, length);
    const Edge weight = cast(less_equal(doubled, end), DataType::fp64) +
                        cast(greater(doubled, 0) & less(doubled, end), DataType::fp64);
    x = x.each([&](Edge part) { return part * weight; });
  }
  Complex signal = transform(x, 1).each([&](Edge part) { return part / dim_like(part, length); });
  if (one_sided) signal.imaginary = {};
  return put_together(signal, axis, spectrum->type);
}

Edge short_time_fourier_transform(Edge signal, Edge window, const Dim& length, const Dim& step,
                                  bool one_sided) {
  Graph& graph = *signal->graph;
  const Edge starts = iota(graph, max((size(signal, 1) - length) / step + 1, 0)) * dim_value(graph, step);
  const Edge frames = take(signal, along(starts, 0, 2) + iota(graph, length), 1);
  return fourier_transform(window ? frames * along(window, 2, 4) : frames, 2, length, one_sided);
}

Edge cosine_window(Graph& graph, const Dim& length, bool is_periodic, double constant, double first,
                   double second) {
  const Edge n = cast(iota(graph, length), DataType::fp64);
  const Edge angle = n * (2 * std::numbers::pi) / dim_like(n, is_periodic ? length : length - 1);
  return constant - cos(angle) * first + cos(angle * 2) * second;
}

}  // namespace stoker::ops
