#include <algorithm>

#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/legalize.h"
#include "codegen/cuda/tasks.h"

namespace stoker::codegen::cuda {
namespace {

constexpr int max_lanes = 8;
constexpr int max_row_lanes = 64;

using ElementOf = std::function<Value(Evaluator&, const Position&)>;

// Gives whether any load is made lane by lane.
bool define_apply(const Site& site, KernelSource& source, const Dims& shape, Place place,
                  const ElementOf& element_of, int lanes) {
  DeviceFunction apply(source, lanes);
  Evaluator evaluator(site, apply);
  Guard none;
  const Dim offset = apply.lanes_along(shape::product(shape), none);
  const Position position = unflatten(offset, shape);
  apply.store(place, place.columns ? place.offset_of(position, shape) : offset,
              element_of(evaluator, position), none);
  apply.define("void", "apply");
  return apply.has_scattered_loads();
}

Task elementwise_task(const Site& site, std::string kind, const Dims& shape, Place place,
                      const ElementOf& element_of) {
  const Dim elements = shape::product(shape);
  Task task{std::move(kind), {}, site.typical(elements)};
  const auto offer = [&](int lanes, double estimate) {
    const Dim items = elements / lanes;
    const int threads = site.typical(items) >= 256 * site.hardware.multiprocessors ? 256 : 128;
    task.candidates.push_back({fmt::format("lanes {}", lanes), estimate, [=] {
                                 KernelSource source(site.plan, "map.cuh");
                                 source.size("items", items);
                                 define_apply(site, source, shape, place, element_of, lanes);
                                 return source.finish({ceil_div(items, Dim(threads)), threads});
                               }});
  };
  const int widest = widest_vector(elements, place.type);
  for (int lanes = widest; lanes >= std::max(widest / 4, 1); lanes /= 2) offer(lanes, 1.0 / lanes);

  // Where a thread takes a whole short row, the arithmetic that finds its scattered elements folds to
  // constants.
  const Dim row = shape.empty() ? 1 : shape.back();
  if (row.is_constant() && row.value() > widest && row.value() <= max_row_lanes &&
      row.value() % chunk_elements(place.type) == 0) {
    PlanBuilder unused;
    KernelSource trial(unused, {});
    if (define_apply(site, trial, shape, place, element_of, widest)) {
      const bool fills_gpu = site.typical(elements) / row.value() >= 256 * site.hardware.multiprocessors;
      offer(static_cast<int>(row.value()), fills_gpu ? 0 : 1);
    }
  }
  return task;
}

}  // namespace

int widest_vector(const Dim& size, DataType type) {
  int lanes = static_cast<int>(std::min<std::int64_t>(max_lanes, chunk_elements(type)));
  while (!shape::is_multiple(size, lanes)) lanes /= 2;
  return lanes;
}

Task map_task(const Site& site) {
  const ir::Edge result = site.group.result;
  return elementwise_task(
      site, "map", result->shape, site.memory.place(result),
      [=](Evaluator& evaluator, const Position& at) { return evaluator.compute(*result, at); });
}

Task copy_task(const Site& site, ir::Edge value, Place place) {
  return elementwise_task(site, "copy", value->shape, place, [=](Evaluator& evaluator, const Position& at) {
    return evaluator.element(value, at);
  });
}

Task assert_task(const Site& site) {
  const auto write = [=] {
    KernelSource source(site.plan, "map.cuh");
    source.size("items", 1);
    DeviceFunction apply(source, 1);
    apply.parameter(1);
    const Value holds = Evaluator(site, apply).element(site.anchor().operands[0], {});
    apply.add_effect(
        {fmt::format("if (!{}) {}", holds.text, source.report(site.anchor().as<ir::Assert>()->message))});
    apply.define("void", "apply");
    return source.finish({1, 32});
  };
  return {"assert", {{"", 0, write}}};
}

}  // namespace stoker::codegen::cuda
