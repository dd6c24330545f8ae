#include <array>

#include "import/torch/operators.h"
#include "ops/elementwise.h"
#include "ops/loss.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::torch {
namespace {

ops::Total total_of(Call& in) {
  const std::int64_t code = in.integer("reduction", 1);
  expect(code >= 0 && code <= 2, "the reduction is {}", code);
  return static_cast<ops::Total>(code);
}

template <bool IsSquared>
Edge distance(Call& in) {
  const DataType type = in.result_type({"self", "target"});
  const Edge error = ops::widen(in.as("self", type)) - ops::widen(in.as("target", type));
  return cast(ops::total_loss(IsSquared ? error * error : ops::abs(error), total_of(in)), type);
}

template <bool TakesLogits>
Edge likelihood(Call& in) {
  support_only(!is_float(in.tensor("target").type()), "a target of probabilities");
  support_only(in.real("label_smoothing", 0) == 0, "label smoothing");
  const Edge x = with_rank(in.self(), std::max(in.tensor().rank(), 2));
  const Edge loss = ops::likelihood_loss(TakesLogits ? ir::log_softmax(x, 1) : x,
                                         with_rank(in.edge("target"), x->rank() - 1), in.optional("weight"),
                                         in.integer("ignore_index", -100), total_of(in));
  return in.tensor().rank() == 1 ? reshape(loss, {}) : loss;
}

constexpr std::string_view by_class = "self target weight reduction ignore_index label_smoothing";

constexpr auto table = std::to_array<Operator>({
    {"cross_entropy_loss", by_class, likelihood<true>, "Of class numbers, without smoothing."},
    {"l1_loss", "self target reduction", distance<false>},
    {"mse_loss", "self target reduction", distance<true>},
    {"nll_loss_nd", by_class, likelihood<false>},
});

}  // namespace

Table loss_operators() { return table; }

}  // namespace stoker::torch
