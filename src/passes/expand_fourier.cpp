// Fourier transforms as matrix products, worked out in fp64 so that no choice of precision touches them.

#include <cmath>
#include <functional>
#include <numbers>

#include "ir/rewrite.h"
#include "ops/complex.h"
#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "passes/passes.h"

namespace stoker::passes {
namespace {

using namespace ops;
using ir::Node;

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

// A bin counts again for its missing mirror image, unless it is its own.
Edge mirror_weights(Edge bins, const Dim& length) {
  const Edge doubled = positions(bins, -1) * 2;
  return cast(greater(doubled, 0) & less(doubled, dim_like(doubled, length)), DataType::fp64) + 1;
}

Edge multiply_out(const Node& old, Edge operand) {
  const Dim given = old.shape.end()[-2];
  // The new first axis makes even a vector a matrix.
  Complex x = Complex::from_pairs(unsqueeze(cast(operand, DataType::fp64), {0}));
  if (!old.as<ir::Fourier>()->is_inverse) {
    x = transform(x, -1).each([&](Edge part) { return slice_axis(part, -1, 0, given); });
  } else {
    const bool is_real = old.shape.back() == 1;
    if (is_real) x = x.each([&](Edge part) { return fit(part * mirror_weights(part, given), given); });
    x = transform(x, 1).each([&](Edge part) { return part / dim_like(part, given); });
    if (is_real) x.imaginary = {};
  }
  return cast(reshape(x.pairs(), old.shape), old.type);
}

}  // namespace

ir::GraphPtr expand_fourier(const Graph& graph) {
  return ir::rewrite(graph, [](Graph&, Edge old, const Edges& operands) {
    return old->is<ir::Fourier>() ? multiply_out(*old, operands[0]) : Edge();
  });
}

}  // namespace stoker::passes
