#include "ops/suppression.h"

#include <array>
#include <limits>

#include "ops/control.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/reduction.h"
#include "ops/selection.h"

namespace stoker::ops {
namespace {

constexpr double gone = -std::numeric_limits<double>::infinity();

// The low and high end along each of two axes.
using Boxes = std::array<Edge, 4>;

Boxes to_corners(Edge boxes, bool is_centered) {
  Boxes corners;
  for (int axis = 0; axis < 2; ++axis) {
    const Edge a = index_axis(boxes, -1, axis);
    const Edge b = index_axis(boxes, -1, axis + 2);
    corners[axis] = is_centered ? a - b / 2 : minimum(a, b);
    corners[axis + 2] = is_centered ? a + b / 2 : maximum(a, b);
  }
  return corners;
}

// [images, classes, most]: the boxes whose score counts, in their order, and then others up to the length of
// the fullest class. A detector's threshold leaves few, and each round of suppression goes over them all.
Edge shortlist(Edge counts) {
  const Edge anywhere = true_positions(flatten(reduce(Reduction::max, counts, {0, 1})));
  const Edge remaining = take(counts, anywhere, 2);
  const Edge fullest = reduce(Reduction::max, sum(cast(remaining, DataType::int64), {2}), {0, 1});
  const Dim most = size_from(maximum(fullest, 0), {0, size(counts, 2).bounds().max});
  return take(anywhere, slice_axis(sort(remaining, 2, true), 2, 0, most), 0);
}

Edge overlaps(const Boxes& a, const Boxes& b, Edge threshold) {
  const auto area = [](const Boxes& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  const auto shared = [&](int axis) {
    return maximum(minimum(a[axis + 2], b[axis + 2]) - maximum(a[axis], b[axis]), 0);
  };
  const Edge intersection = shared(0) * shared(1);
  return greater(intersection, 0) & greater(intersection / (area(a) + area(b) - intersection), threshold);
}

// Takes the best box left of each image and class, or -1, and strikes out those that it covers.
Iteration take_best(Edge scores, const Boxes& boxes, Edge threshold) {
  const Edge best = arg_reduce(Reduction::max, scores, 2);
  Boxes chosen;
  for (std::size_t i = 0; i < boxes.size(); ++i) chosen[i] = gather(boxes[i], best, 2);
  const Edge left =
      keep_if(~(overlaps(boxes, chosen, threshold) | equal(positions(scores, 2), best)), scores, gone);
  return {any(greater(left, gone)),
          {left},
          {squeeze(keep_if(greater(gather(scores, best, 2), gone), best, -1), {2})}};
}

}  // namespace

Edge suppress_overlaps(Edge boxes, Edge scores, const Suppression& how) {
  Graph& graph = *boxes->graph;
  expect_rank(scores, 3, "the tensor of scores");
  boxes =
      require_shape(widen(boxes), {size(scores, 0), size(scores, 2), 4}, "the boxes do not fit the scores");
  if (scores->elements() == 0) return zeros(graph, DataType::int64, {0, 3});
  scores = widen(scores);
  const Edge counts =
      how.least_score ? greater(scores, cast(how.least_score, scores->type)) : ~is_nan(scores);
  const Edge candidates = shortlist(counts);
  scores = keep_if(gather(counts, candidates, 2), gather(scores, candidates, 2), gone);
  const Boxes corners =
      to_corners(gather(unsqueeze(boxes, {1}), unsqueeze(candidates, {3}), 2), how.is_centered);

  // Each round serves every image and class, so there are as many as the fullest class keeps.
  const Edge limit = minimum(how.most, dim_value(graph, size(scores, 2)));
  const Values results =
      loop(graph, limit, {}, {scores}, [&](Region& region, const Dim&, const Values& left) {
        Boxes captured = corners;
        for (Edge& coordinate : captured) coordinate = region.capture(coordinate);
        return take_best(std::get<Edge>(left[0]), captured, region.capture(cast(how.overlap, boxes->type)));
      });

  const Edge picks = move_axis(std::get<Edge>(results[1]), 0, 2);
  const Edge kept = transpose_matrix(nonzero(greater_equal(picks, 0)));
  const Edge box = take_points(gather(candidates, maximum(picks, 0), 2), kept);
  return concat(Edges{slice_axis(kept, 1, 0, 2), unsqueeze(box, {1})}, 1);
}

}  // namespace stoker::ops
