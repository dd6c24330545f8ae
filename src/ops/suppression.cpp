#include "ops/suppression.h"

#include <limits>

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/selection.h"

namespace stoker::ops {
namespace {

constexpr double gone = -std::numeric_limits<double>::infinity();

Edge to_corners(Edge boxes, bool is_centered) {
  const Edge a = slice_axis(boxes, 2, 0, 2);
  const Edge b = slice_axis(boxes, 2, 2, 2);
  return concat(is_centered ? Edges{a - b / 2, a + b / 2} : Edges{minimum(a, b), maximum(a, b)}, 2);
}

}  // namespace

Edge suppress_overlaps(Edge boxes, Edge scores, const Suppression& how) {
  Graph& graph = *boxes->graph;
  expect_rank(scores, 3, "the tensor of scores");
  const auto as_fp32 = [](Edge x) { return cast(x, DataType::fp32); };
  boxes =
      require_shape(as_fp32(boxes), {size(scores, 0), size(scores, 2), 4}, "the boxes do not fit the scores");
  scores = as_fp32(scores);
  if (how.least_score) scores = keep_if(greater(scores, as_fp32(how.least_score)), scores, gone);
  const Dim most = shape::min(shape::max(size_from(how.most), 0), size(scores, 2));
  if (scores->elements() == 0 || most == 0) return zeros(graph, DataType::int64, {0, 3});

  const Edge picks = graph.add(ir::Nms{}, {to_corners(boxes, how.is_centered), scores, as_fp32(how.overlap)},
                               {DataType::int64, {size(scores, 0), size(scores, 1), most}});
  const Edge kept = transpose_matrix(nonzero(greater_equal(picks, 0)));
  return concat(Edges{slice_axis(kept, 1, 0, 2), unsqueeze(take_points(picks, kept), {1})}, 1);
}

}  // namespace stoker::ops
