#include "ops/reduction.h"

#include <algorithm>
#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/loss.h"
#include "ops/movement.h"

namespace stoker::onnx {
namespace {

Edge keep_or_drop(Call& in, Edge reduced, const Axes& axes) {
  return in.flag("keepdims", true) ? reduced : ops::squeeze(reduced, axes);
}

template <Edge (*Function)(Edge, const Axes&)>
Edge reduce_by(Call& in) {
  const Edge x = in.input(0);
  Integers given = in.input_or_attribute(1, "axes").value_or(Integers());
  // ONNX Runtime accepts an axis that is listed twice.
  for (std::int64_t& axis : given) axis = ops::axis_of(x, axis);
  std::ranges::sort(given);
  Axes axes(given.begin(), std::ranges::unique(given).begin());
  if (axes.empty() && !in.flag("noop_with_empty_axes")) axes = ops::axis_range(0, x->rank());
  return keep_or_drop(in, Function(x, axes), axes);
}

template <Reduction Kind>
Edge plain(Edge x, const Axes& axes) {
  return reduce(Kind, x, axes);
}

Edge l1_norm(Edge x, const Axes& axes) { return ops::lp_norm(x, axes, 1); }
Edge sum_of_squares(Edge x, const Axes& axes) { return ops::sum(x * x, axes); }
Edge log_sum(Edge x, const Axes& axes) { return cast(ops::log(ops::sum(ops::as_real(x), axes)), x->type); }

template <Reduction Kind>
Edge position_of(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.axis(x->rank(), 0);
  return keep_or_drop(
      in, in.flag("select_last_index") ? ops::last_arg_reduce(Kind, x, axis) : arg_reduce(Kind, x, axis),
      {axis});
}

template <Reduction Kind>
Edge running(Call& in) {
  const int axis = ops::axis_of(in.input(0), in.known_integer(1));
  return ops::accumulate(Kind, in.input(0), axis, in.flag("exclusive"), in.flag("reverse"));
}

Edge likelihood_loss(Call& in, Edge log_probabilities) {
  using ops::Total;
  return ops::likelihood_loss(
      log_probabilities, in.input(1), in.optional_input(2),
      in.has("ignore_index") ? std::optional(in.integer("ignore_index")) : std::nullopt,
      in.choice<Total>("reduction", {{"mean", Total::mean}, {"sum", Total::sum}, {"none", Total::none}}));
}

Edge negative_log_likelihood(Call& in) { return likelihood_loss(in, in.input(0)); }

Edges softmax_cross_entropy(Call& in) {
  const Edge log_probabilities = ir::log_softmax(in.input(0), 1);
  return {likelihood_loss(in, log_probabilities), log_probabilities};
}

constexpr std::string_view axes_note = "`axes` is structural.";

constexpr auto table = std::to_array<Operator>({
    {"ArgMax", 1, position_of<Reduction::max>},
    {"ArgMin", 1, position_of<Reduction::min>},
    {"CumProd", 26, running<Reduction::product>, "`axis` is structural."},
    {"CumSum", 11, running<Reduction::sum>, "`axis` is structural."},
    {"NegativeLogLikelihoodLoss", 12, negative_log_likelihood},
    {"ReduceL1", 1, reduce_by<l1_norm>, axes_note},
    {"ReduceL2", 1, reduce_by<ops::l2_norm>, axes_note},
    {"ReduceLogSum", 1, reduce_by<log_sum>, axes_note},
    {"ReduceLogSumExp", 1, reduce_by<ops::log_sum_exp>, axes_note},
    {"ReduceMax", 1, reduce_by<plain<Reduction::max>>, axes_note},
    {"ReduceMean", 1, reduce_by<ops::average>, axes_note},
    {"ReduceMin", 1, reduce_by<plain<Reduction::min>>, axes_note},
    {"ReduceProd", 1, reduce_by<plain<Reduction::product>>, axes_note},
    {"ReduceSum", 1, reduce_by<ops::sum>, axes_note},
    {"ReduceSumSquare", 1, reduce_by<sum_of_squares>, axes_note},
    {"SoftmaxCrossEntropyLoss", 12, softmax_cross_entropy},
});

}  // namespace

Table reduction_operators() { return table; }

}  // namespace stoker::onnx
