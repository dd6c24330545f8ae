#include "ops/pooling.h"

#include <algorithm>
#include <limits>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

Edge least_value(Edge x) {
  if (is_float(x->type)) return number_like(x, -std::numeric_limits<double>::infinity());
  const std::size_t unused_bits = 64 - 8 * size_of(x->type);
  return integer(*x->graph, x->type,
                 is_signed_integer(x->type) ? std::numeric_limits<std::int64_t>::min() >> unused_bits : 0);
}

// The sweeps, with the further padding that makes every window of ceil mode a whole one.
Sweeps whole_windows(Edge x, const Pooling& pooling) {
  expect_rank(x, static_cast<int>(pooling.sweeps.size()) + 2, "the input");
  Sweeps sweeps = pooling.sweeps;
  for (int i = 0; pooling.ceil_mode && i < std::ssize(sweeps); ++i) {
    Sweep longer = sweeps[i];
    longer.after = min(longer.after + longer.stride - 1, longer.extent() - 1);
    if (longer.count(size(x, 2 + i)) != sweeps[i].count(size(x, 2 + i))) sweeps[i] = longer;
  }
  return sweeps;
}

Edge pool(Reduction reduction, Edge x, const Sweeps& sweeps) {
  const Edge fill = reduction == Reduction::max ? least_value(x) : number_like(x, 0);
  std::vector<ir::Sliding> axes = settle_padding(x, 2, sweeps, fill);
  axes.insert(axes.begin(), 2, {});
  return window(reduction, x, axes);
}

// How many taps of each window along one axis lie from `low` up to `high`, in the padded axis.
Edge taps_within(Edge x, int axis, const Sweep& sweep, const Dim& low, const Dim& high) {
  const Edge taps = tap_positions(*x->graph, sweep, size(x, axis));
  const Edge is_within = greater_equal(taps, dim_like(taps, low)) & less(taps, dim_like(taps, high));
  return along(reduce(Reduction::sum, cast(is_within, x->type), {1}), axis, x->rank());
}

Edge first_largest(Edge values, Edge places, Edge nowhere, const Axes& taps) {
  const Edge is_largest = equal(values, reduce(Reduction::max, values, taps)) | is_nan(values);
  return squeeze(reduce(Reduction::min, select(is_largest, places, nowhere), taps), taps);
}

/// The bins of an adaptive pool along one axis.
struct Bins {
  /// [bins, taps]. Where a bin is short, its last position repeats.
  Edge positions;
  Edge is_within;
};

Bins divide(Graph& graph, const Dim& length, const Dim& count) {
  const Edge bin = along(iota(graph, count), 0, 2);
  const Edge start = bin * dim_like(bin, length) / dim_like(bin, count);
  const Edge last = ((bin + 1) * dim_like(bin, length) - 1) / dim_like(bin, count);
  const Edge taps =
      start +
      iota(graph, is_multiple(length, count) ? length / count : min(ceil_div(length, count) + 1, length));
  return {minimum(taps, last), less_equal(taps, last)};
}

// The plain pooling that makes these bins, if there is one.
std::optional<Pooling> even_bins(Edge x, const Dims& bins) {
  Pooling pooling;
  for (int i = 0; i < std::ssize(bins); ++i) {
    const Dim width = size(x, 2 + i) / max(bins[i], 1);
    if (!width.is_constant() || width == 0 || width * bins[i] != size(x, 2 + i)) return std::nullopt;
    pooling.sweeps.push_back({width.value(), width.value()});
  }
  return pooling;
}

}  // namespace

Edge max_pool(Edge x, const Pooling& pooling) { return pool(Reduction::max, x, whole_windows(x, pooling)); }

Edge max_pool_positions(Edge x, const Pooling& pooling) {
  const Sweeps sweeps = whole_windows(x, pooling);
  const Dims spatial = sizes(x, 2, x->rank());
  const Edge nowhere = dim_value(*x->graph, shape::product(spatial));
  Edge values = x;
  Edge places = reshape(iota(*x->graph, shape::product(spatial)), join({1, 1}, spatial));
  Axes taps;
  for (const Sweep& sweep : sweeps) {
    const int axis = 2 + 2 * static_cast<int>(taps.size());
    values = unfold(values, axis, sweep, least_value(x));
    places = unfold(places, axis, sweep, nowhere);
    taps.push_back(axis + 1);
  }
  return first_largest(values, places, nowhere, taps);
}

Edge average_pool(Edge x, const Pooling& pooling, bool count_padding) {
  const Sweeps sweeps = whole_windows(x, pooling);
  const Edge wide = widen(x);
  double fixed_count = 1;
  Edge count;
  for (int i = 0; i < std::ssize(sweeps); ++i) {
    const Sweep& sweep = sweeps[i];
    const Dim low = count_padding ? 0 : sweep.before;
    const Dim counted_after = count_padding ? pooling.sweeps[i].after : 0;
    if (low == 0 && counted_after == sweep.after) {
      fixed_count *= static_cast<double>(sweep.size);
    } else {
      const Edge taps = taps_within(wide, 2 + i, sweep, low, sweep.before + size(x, 2 + i) + counted_after);
      count = count ? count * taps : taps;
    }
  }
  const Edge total = pool(Reduction::sum, wide, sweeps);
  return cast(count ? total / (count * fixed_count) : total / fixed_count, x->type);
}

Edge lp_pool(Edge x, const Pooling& pooling, double p) {
  const Edge wide = widen(x);
  const Edge total = pool(Reduction::sum, power(abs(wide), number_like(wide, p)), whole_windows(x, pooling));
  return cast(power(total, number_like(wide, 1 / p)), x->type);
}

Edge sum_pool(Edge x, const Pooling& pooling) { return pool(Reduction::sum, x, whole_windows(x, pooling)); }

Edge adaptive_average_pool(Edge x, const Dims& bins) {
  expect_rank(x, static_cast<int>(bins.size()) + 2, "the input");
  if (std::ranges::count(bins, Dim(1)) == std::ssize(bins)) return mean(x, axis_range(2, x->rank()));
  if (bins == sizes(x, 2, x->rank())) return x;
  if (const std::optional<Pooling> pooling = even_bins(x, bins)) return average_pool(x, *pooling, true);
  Edge y = widen(x);
  for (int axis = 2; axis < x->rank(); ++axis) {
    const Bins parts = divide(*x->graph, size(x, axis), bins[axis - 2]);
    const Edge counts = reshape_axes(parts.is_within, 2, 2, Dims(x->rank() - axis - 1, 1));
    const Edge total = reduce(Reduction::sum, keep_if(counts, take(y, parts.positions, axis)), {axis + 1});
    y = squeeze(total / reduce(Reduction::sum, cast(counts, y->type), {1}), {axis + 1});
  }
  return cast(y, x->type);
}

Edges adaptive_max_pool(Edge x, const Dims& bins) {
  expect_rank(x, static_cast<int>(bins.size()) + 2, "the input");
  const Dims spatial = sizes(x, 2, x->rank());
  Edge values = x;
  Edge places = reshape(iota(*x->graph, shape::product(spatial)), join({1, 1}, spatial));
  Axes taps;
  for (int i = 0; i < std::ssize(bins); ++i) {
    const Edge positions = divide(*x->graph, spatial[i], bins[i]).positions;
    values = take(values, positions, 2 + 2 * i);
    places = take(places, positions, 2 + 2 * i);
    taps.push_back(3 + 2 * i);
  }
  const bool is_global = std::ranges::count(bins, Dim(1)) == std::ssize(bins);
  return {is_global ? reduce(Reduction::max, x, axis_range(2, x->rank()))
                    : squeeze(reduce(Reduction::max, values, taps), taps),
          first_largest(values, places, dim_like(places, shape::product(spatial)), taps)};
}

}  // namespace stoker::ops
