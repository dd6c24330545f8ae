#include "ops/loss.h"

#include "ops/elementwise.h"
#include "ops/indexing.h"
#include "ops/movement.h"
#include "ops/reduction.h"

namespace stoker::ops {

Edge total_loss(Edge losses, Total total, Edge weight) {
  const auto add_up = [](Edge x) { return reshape(sum(flatten(x), {0}), {}); };
  if (total == Total::none) return losses;
  if (total == Total::sum) return add_up(losses);
  return add_up(losses) / (weight ? add_up(weight) : dim_like(losses, losses->elements()));
}

Edge likelihood_loss(Edge log_probabilities, Edge target, Edge class_weights,
                     std::optional<std::int64_t> ignored, Total total) {
  Graph& graph = *target->graph;
  target = cast(target, DataType::int64);
  const Edge counts =
      ignored ? ~equal(target, dim_value(graph, *ignored)) : full(graph, DataType::boolean, target->shape, 1);
  // A negative class is out of range, where a gather would count it from the end.
  target = keep_if(counts, select(less(target, 0), dim_like(target, size(log_probabilities, 1)), target));
  const Edge picked = widen(squeeze(gather(log_probabilities, unsqueeze(target, {1}), 1), {1}));
  const Edge weights = class_weights ? widen(take(class_weights, target, 0)) : number_like(picked, 1);
  return cast(total_loss(keep_if(counts, -picked * weights), total, keep_if(counts, weights)),
              log_probabilities->type);
}

}  // namespace stoker::ops
