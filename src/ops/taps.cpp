#include "ops/taps.h"

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {
namespace {

using Filter = Resizing::Filter;
using Padding = GridSampling::Padding;

Edge reflect(Edge pixel, const Dim& length, bool align_corners) {
  const Edge period = dim_like(pixel, align_corners ? max(2 * length - 2, 1) : 2 * length);
  pixel = floor_mod(pixel, period);
  return minimum(pixel, align_corners ? period - pixel : period - 1 - pixel);
}

// A tap beyond the image reads its edge with no weight. That may be a NaN, which a point that misses the
// image must not get.
Edge keep_hits(Edge samples, const std::vector<Taps>& axes) {
  if (!axes.front().front().counts) return samples;
  Edge is_hit = number(*samples->graph, DataType::boolean, 1);
  for (const Taps& taps : axes) {
    Edge any = taps.front().counts;
    for (const Tap& tap : std::span(taps).subspan(1)) any = any | tap.counts;
    is_hit = is_hit & any;
  }
  return keep_if(unsqueeze(is_hit, {-1}), samples);
}

}  // namespace

Taps filter_taps(Edge position, const Dim& length, const GridSampling& how) {
  const int count = how.filter == Filter::nearest ? 1 : how.filter == Filter::linear ? 2 : 4;
  if (how.padding == Padding::border) {
    const int margin = count == 4 ? 1 : 0;
    position = minimum(maximum(position, -margin), dim_like(position, length - 1 + margin));
  }
  const Edge whole = count == 1 ? round(position) : floor(position);
  Taps taps;
  for (int i = 0; i < count; ++i) {
    const int offset = count == 4 ? i - 1 : i;
    Edge pixel = whole + offset;
    // Far out, neighbouring pixels are the same float, so the distance is not taken from them.
    const Edge distance = abs(position - whole - offset);
    Edge weight = count == 1   ? number_like(position, 1)
                  : count == 2 ? 1 - distance
                               : cubic_weight(distance, -0.75);
    Edge counts;
    if (how.padding == Padding::zeros)
      counts = greater_equal(pixel, 0) & less(pixel, dim_like(pixel, length));
    if (how.padding == Padding::reflection) pixel = reflect(pixel, length, how.align_corners);
    taps.push_back({clamp_index(pixel, length), counts ? keep_if(counts, weight) : weight, counts});
  }
  return taps;
}

Edge read_taps(Edge x, Edge image, const std::vector<Taps>& axes, Reduction reduction) {
  Taps corners{{cast(image, DataType::int64), number_like(axes.front().front().weight, 1)}};
  for (int axis = 0; axis < std::ssize(axes); ++axis) {
    Taps more;
    for (const Tap& corner : corners) {
      for (const Tap& tap : axes[axis])
        more.push_back({corner.index * dim_like(corner.index, size(x, 2 + axis)) + tap.index,
                        corner.weight * tap.weight});
    }
    corners = std::move(more);
  }
  const Edge pixels = flatten(move_axis(widen(x), 1, -1), 0, x->rank() - 1);
  Edge combined;
  for (const Tap& corner : corners) {
    const Edge term = take(pixels, corner.index, 0) * unsqueeze(cast(corner.weight, pixels->type), {-1});
    combined = combined ? ir::map(opcode_of(reduction), {combined, term}) : term;
  }
  return keep_hits(combined, axes);
}

}  // namespace stoker::ops
