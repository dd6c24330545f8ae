#include "ops/sweep.h"

#include "ops/indexing.h"
#include "ops/movement.h"

namespace stoker::ops {

Integers kernel_of(Edge weights) {
  Integers kernel;
  for (const Dim& size : sizes(weights, 2, weights->rank())) kernel.push_back(size.value());
  return kernel;
}

std::vector<ir::Sliding> settle_padding(Edge& x, int first, const Sweeps& sweeps, Edge fill) {
  const auto settled = [](const Dim& amount) {
    return amount.is_constant() ? std::max<std::int64_t>(amount.value(), 0) : 0;
  };
  std::vector<ir::Sliding> axes;
  Dims before(x->rank(), 0), after(x->rank(), 0);
  for (const Sweep& sweep : sweeps) {
    const int axis = axis_of(x, first + std::ssize(axes));
    axes.push_back({sweep.size, sweep.stride, sweep.dilation, settled(sweep.before), settled(sweep.after)});
    before[axis] = sweep.before - axes.back().before;
    after[axis] = sweep.after - axes.back().after;
  }
  x = pad(x, before, after, fill);
  return axes;
}

Edge tap_positions(Graph& graph, const Sweep& sweep, const Dim& length) {
  return along(iota(graph, sweep.count(length)), 0, 2) * dim_value(graph, sweep.stride) +
         along(iota(graph, sweep.size), 1, 2) * dim_value(graph, sweep.dilation);
}

Edge unfold(Edge x, int axis, const Sweep& sweep, Edge fill) {
  Dims before(x->rank(), 0), after(x->rank(), 0);
  before[axis_of(x, axis)] = sweep.before;
  after[axis_of(x, axis)] = sweep.after;
  return take(pad(x, before, after, fill), tap_positions(*x->graph, sweep, size(x, axis)), axis);
}

}  // namespace stoker::ops
