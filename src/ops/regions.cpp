// Samples are laid out as [region, row, sample, column, sample], and then the channels.

#include "ops/regions.h"

#include <array>
#include <limits>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/selection.h"
#include "ops/taps.h"

namespace stoker::ops {
namespace {

constexpr int rank = 5;
constexpr double lowest = -std::numeric_limits<double>::infinity();

/// One for the rows and one for the columns.
using Pair = std::array<Edge, 2>;

struct Bins {
  Bins(Edge x, const Regions& regions) {
    expect_rank(x, 4, "the input");
    expect_rank(regions.boxes, 2, "the list of boxes");
    const auto coordinate = [&](int column) {
      return along(index_axis(widen(regions.boxes), 1, column), 0, rank);
    };
    for (const int axis : {0, 1}) {
      const std::int64_t bins = axis == 0 ? regions.rows : regions.columns;
      expect(bins > 0, "there are {} bins along an axis", bins);
      start[axis] = coordinate(1 - axis);
      extent[axis] = coordinate(3 - axis) - start[axis];
      count[axis] = number_like(start[axis], static_cast<double>(bins));
      index[axis] = cast(along(iota(*x->graph, bins), 1 + 2 * axis, rank), start[axis]->type);
    }
  }

  Pair start, extent, count, index;
};

/// The grid of samples that each bin takes.
class Samples {
 public:
  /// The same square in every region.
  Samples(Graph& graph, DataType type, std::int64_t side) {
    for (const int axis : {0, 1}) place_[axis] = cast(along(iota(graph, side), 2 + 2 * axis, rank), type);
  }

  /// Sides that differ between regions. The first axis then lists the samples, so that a small region does
  /// not pay for a large one.
  explicit Samples(const Pair& sides) : region_count_(size(sides[0], 0)) {
    const Edge counts = cast(flatten(sides[0] * sides[1]), DataType::int64);
    regions_ = repeated_positions(counts, extents_from(sum(counts, {0})).at(0));
    const Edge first = take(cumulate(Reduction::sum, counts, 0) - counts, regions_, 0);
    const Edge nth = along(positions(regions_, 0) - first, 0, rank),
               width = cast(of(sides[1]), DataType::int64);
    place_ = {cast(nth / width, sides[0]->type), cast(nth - nth / width * width, sides[0]->type)};
  }

  /// Each sample's row or column in its grid.
  Edge place(int axis) const { return place_.at(axis); }
  /// What each sample's region has.
  Edge of(Edge for_regions) const { return regions_ ? take(for_regions, regions_, 0) : for_regions; }

  /// Gives [region, row, 1, column, 1, C].
  Edge pool(Reduction reduction, Edge values) const {
    if (!regions_) return reduce(reduction, values, {2, 4});
    const Edge empty = broadcast(number_like(values, reduction == Reduction::max ? lowest : 0),
                                 ir::with_size(values->shape, 0, region_count_));
    return scatter(empty, along(regions_, 0, rank + 1), values, 0, reduction);
  }

 private:
  Pair place_;
  Edge regions_;
  Dim region_count_;
};

Edge as_images(Edge pooled, DataType type) { return cast(move_axis(squeeze(pooled, {2, 4}), -1, 1), type); }

// A bin without samples gives zero.
Edge keep_filled(Edge maxima, const Pair& sides) {
  return keep_if(unsqueeze(greater(sides[0], 0) & greater(sides[1], 0), {-1}), maxima);
}

}  // namespace

Edge roi_align(Edge x, const Regions& regions, const RoiAlignment& how) {
  const Bins bins(x, regions);
  Pair step, sides;
  for (const int axis : {0, 1}) {
    step[axis] = (how.half_pixel ? bins.extent[axis] : maximum(bins.extent[axis], 1)) / bins.count[axis];
    sides[axis] = how.samples > 0 ? number_like(step[axis], static_cast<double>(how.samples))
                                  : maximum(ceil(step[axis]), 0);
  }
  const Samples samples = how.samples > 0 ? Samples(*x->graph, step[0]->type, how.samples) : Samples(sides);
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const Dim length = size(x, 2 + axis);
    const Edge side = samples.of(sides[axis]), own_step = samples.of(step[axis]);
    const Edge position = samples.of(bins.start[axis]) - (how.half_pixel ? 0.5 : 0) +
                          bins.index[axis] * own_step + (samples.place(axis) + 0.5) * own_step / side;
    const Edge counts = greater_equal(position, -1) & less_equal(position, dim_like(position, length));
    axes.push_back(filter_taps(position, length, {.padding = GridSampling::Padding::border}));
    for (Tap& tap : axes.back())
      tap = {tap.index, how.takes_maximum ? tap.weight : tap.weight / side, counts};
  }
  const Reduction reduction = how.takes_maximum ? Reduction::max : Reduction::sum;
  const Edge pooled =
      samples.pool(reduction, read_taps(x, samples.of(along(regions.images, 0, rank)), axes, reduction));
  return as_images(how.takes_maximum ? keep_filled(pooled, sides) : pooled, x->type);
}

Edge roi_max_pool(Edge x, const Regions& regions) {
  Regions rounded = regions;
  rounded.boxes = sign(regions.boxes) * floor(abs(regions.boxes) + 0.5);
  const Bins bins(x, rounded);
  Pair first, sides, longest;
  for (const int axis : {0, 1}) {
    const Edge step = maximum(bins.extent[axis] + 1, 1) / bins.count[axis];
    const Edge end = bins.start[axis] + ceil((bins.index[axis] + 1) * step);
    first[axis] = maximum(bins.start[axis] + floor(bins.index[axis] * step), 0);
    sides[axis] = maximum(minimum(end, dim_like(end, size(x, 2 + axis))) - first[axis], 0);
    longest[axis] = reduce(Reduction::max, sides[axis], {1 + 2 * axis});
  }
  const Samples samples(longest);
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    // A shorter bin takes its last pixel again.
    const Edge pixel = samples.of(first[axis]) + minimum(samples.place(axis), samples.of(sides[axis]) - 1);
    axes.push_back({{clamp_index(pixel, size(x, 2 + axis)), number_like(pixel, 1)}});
  }
  const Edge pixels = read_taps(x, samples.of(along(regions.images, 0, rank)), axes);
  return as_images(keep_filled(samples.pool(Reduction::max, pixels), sides), x->type);
}

}  // namespace stoker::ops
