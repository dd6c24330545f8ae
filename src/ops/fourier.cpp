#include "ops/fourier.h"

#include <numbers>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

// From `taken` numbers along the axis to `given` ones, of `parts` each.
Edge transform(Edge x, int axis, ir::Fourier op, const Dim& taken, const Dim& given, int parts) {
  expect(axis_of(x, axis) < x->rank() - 1 && (size(x, -1) == 1 || size(x, -1) == 2),
         "a signal's last axis must hold one or two parts");
  const Edge fitted = pad_axis(move_axis(widen(x), axis, -2), -2, 0, taken - size(x, axis));
  return cast(move_axis(ir::fourier(fitted, op, given, parts), -2, axis), x->type);
}

}  // namespace

Edge fourier_transform(Edge signal, int axis, const Dim& length, bool one_sided) {
  require(*signal->graph, less(0, length), "the length must be positive");
  return transform(signal, axis, {.is_inverse = false}, length, one_sided ? length / 2 + 1 : length, 2);
}

Edge inverse_fourier_transform(Edge spectrum, int axis, const Dim& length, bool one_sided) {
  require(*spectrum->graph, less(0, length), "the length must be positive");
  return transform(spectrum, axis, {.is_inverse = true}, one_sided ? length / 2 + 1 : length, length,
                   one_sided ? 1 : 2);
}

Edge short_time_fourier_transform(Edge signal, Edge window, const Dim& length, const Dim& step,
                                  bool one_sided) {
  Graph& graph = *signal->graph;
  // A frame is a few whole steps, cut to its length. So it is gathered in runs, and not by the sample.
  const Dim count = max((size(signal, 1) - length) / step + 1, 0), span = ceil_div(length, step);
  const Dim steps = count + span - 1;
  const Edge rows = unflatten(pad_axis(signal, 1, 0, steps * step - size(signal, 1)), 1, {steps, step});
  const Edge runs = take(rows, along(iota(graph, count), 0, 2) + iota(graph, span), 1);
  const Edge frames = slice_axis(flatten(runs, 2, 4), 2, 0, length);
  return fourier_transform(window ? frames * along(window, 2, 4) : frames, 2, length, one_sided);
}

Edge cosine_window(Graph& graph, const Dim& length, bool is_periodic, double constant, double first,
                   double second) {
  const Edge n = cast(iota(graph, length), DataType::fp64);
  const Edge angle = n * (2 * std::numbers::pi) / dim_like(n, is_periodic ? length : length - 1);
  return constant - cos(angle) * first + cos(angle * 2) * second;
}

}  // namespace stoker::ops
