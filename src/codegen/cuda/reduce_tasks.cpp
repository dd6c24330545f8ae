// The kernels that combine values across threads.

#include <algorithm>

#include <bit>
#include <cmath>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/evaluator.h"
#include "codegen/cuda/lines.h"
#include "codegen/cuda/tasks.h"
#include "ir/print.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

// In nanoseconds: one trip to L2, and one meeting of a block's threads.
constexpr double load_latency = 350;
constexpr double barrier_latency = 100;

// The type that sets a vector's width. Halved values reach a kernel through views and arithmetic too.
DataType loaded_type(const Site& site) {
  const Edge x = site.anchor().operands[0];
  return site.fusion.is_approximate(x) || site.fusion.is_approximate(site.group.result) ? DataType::fp16
                                                                                        : x->type;
}

int innermost_axis(const Dims& shape) {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis > 0 && shape[axis] == 1) --axis;
  return axis;
}

// How many times over a grid fills the GPU, but at least once.
double waves(const Site& site, double threads) {
  return std::max(1.0, threads / (1024.0 * site.hardware.multiprocessors));
}

/// A Reduce, or a Window with its taps as the terms.
struct Terms {
  Reduction reduction;
  Dims shape;
  std::vector<Sliding> windows;
  bool are_lanes = false;
  int lanes = 1;

  explicit Terms(const Site& site) : shape(site.anchor().rank(), 1) {
    const Node& node = site.anchor();
    const Dims& input = node.operands[0]->shape;
    if (const auto* op = node.as<Reduce>()) {
      reduction = op->reduction;
      for (const int axis : op->axes) shape[axis] = input[axis];
    } else {
      reduction = node.as<Window>()->reduction;
      windows = node.as<Window>()->axes;
      for (int axis = 0; axis < node.rank(); ++axis) shape[axis] = windows[axis].size;
    }
    if (node.rank() == 0) return;
    const int inner = innermost_axis(input);
    are_lanes = windows.empty() && shape[inner] != 1;
    if (windows.empty() || windows[inner] == Sliding())
      lanes = widest_vector(input[inner], loaded_type(site));
  }

  Dim count() const { return shape::product(shape) / (are_lanes ? lanes : 1); }
  int output_lanes() const { return are_lanes ? 1 : lanes; }
};

void define_term(const Site& site, KernelSource& source, const Terms& terms) {
  const Node& node = site.anchor();
  const Edge x = node.operands[0];
  DeviceFunction term(source, terms.lanes);
  Guard inside;
  Position position =
      unflatten(terms.are_lanes ? term.parameter(node.elements()) : term.lanes_along(node.elements(), inside),
                node.shape);
  const Dim count = shape::product(terms.shape);
  const Position taps =
      unflatten(terms.are_lanes ? term.lanes_along(count, inside) : term.parameter(count), terms.shape);
  for (int axis = 0; axis < node.rank(); ++axis) {
    const Sliding window = terms.windows.empty() ? Sliding() : terms.windows[axis];
    position[axis] = position[axis] * window.stride + taps[axis] * window.dilation - window.before;
    if (window.before > 0 || window.after > 0)
      position[axis] = term.confine(position[axis], x->shape[axis], inside);
  }
  const Value value = Evaluator(site, term).element(x, position, inside);
  const Value is_inside = term.all_of(inside);
  term.define_vector("Sum", "term",
                     {fmt::format("{} ? {} : Op::identity<Sum>()", is_inside.text, value.text)});
}

Kernel write_reduce(const Site& site, const Terms& terms, int team, int threads, int batch) {
  const Node& node = site.anchor();
  const Dim outputs = node.elements() / terms.output_lanes();
  KernelSource source(site.plan, "reduce.cuh");
  source.alias("Op", fmt::format("::{}", combiner_of(terms.reduction)));
  source.alias("Sum", register_type(node.type));
  source.constant("team", team);
  source.constant("batch", batch);
  source.constant("lanes", terms.lanes);
  source.constant("lanes_are_terms", terms.are_lanes);
  source.size("outputs", outputs);
  source.size("terms", terms.count());
  define_term(site, source, terms);

  DeviceFunction epilogue(source, terms.output_lanes());
  Guard none;
  Evaluator(site, epilogue)
      .define_epilogue(unflatten(epilogue.lanes_along(node.elements(), none), node.shape));
  return source.finish({ceil_div(outputs, Dim(threads / team)), threads});
}

Kernel write_rows(const Site& site, int axis, int lanes, int team, int threads, int held) {
  const Node& node = site.anchor();
  const auto* norm = node.as<Normalize>();
  const Dim rows = shape::product(without_axis(node.shape, axis));
  KernelSource source(site.plan, "rows.cuh");
  source.alias("Sum", register_type(node.type));
  source.constant("is_softmax", norm == nullptr);
  source.constant("centers", norm && norm->center);
  source.constant("epsilon_bits",
                  fmt::format("{:#x}ull", std::bit_cast<std::uint64_t>(norm ? norm->epsilon : 0.0)));
  source.constant("lanes", lanes);
  source.constant("team", team);
  source.constant("held", held);
  source.size("rows", rows);
  source.size("vectors", node.shape[axis] / lanes);
  define_line_input(site, source, "input", node.operands[0], axis, lanes);
  define_line_epilogue(site, source, axis, lanes);
  return source.finish({ceil_div(rows, Dim(threads / team)) * shape::min(node.shape[axis], 1), threads});
}

}  // namespace

Task reduce_task(const Site& site) {
  const Node& node = site.anchor();
  const Terms terms(site);
  const std::int64_t count = std::max<std::int64_t>(site.typical(terms.count()), 1);
  const std::int64_t outputs =
      std::max<std::int64_t>(site.typical(node.elements()) / terms.output_lanes(), 1);
  Task task{std::string(kind_name(node.op)), {}, outputs * count * terms.lanes};
  for (const int threads : {256, 1024}) {
    for (int team = 1; team <= threads && team < 2 * count; team *= 2) {
      const int teams = threads / team;
      const bool is_possible = team == 1 || terms.are_lanes || teams <= 32;
      if (!is_possible || (threads > 256 && team < 128) || (threads > 256 && size_of(node.type) > 4))
        continue;
      const std::int64_t each = ceil_div(count, team);
      const int batch = static_cast<int>(
          each <= 9 && threads <= 256 ? each : std::min<std::int64_t>(each, threads > 256 ? 4 : 8));
      // Neighbouring threads should cover at least a sector of memory, and better a line.
      const double run_bytes = (terms.are_lanes ? team : std::min<std::int64_t>(teams, outputs)) *
                               terms.lanes * size_of(loaded_type(site));
      const double blocks = ceil_div(outputs, teams);
      const double bytes_per_block =
          1.0 * teams * count * terms.lanes * size_of(loaded_type(site)) * std::max(1.0, 64 / run_bytes);
      const double estimate =
          waves(site, blocks * threads) *
              (ceil_div(each, batch) * load_latency +
               (team > 32 || !terms.are_lanes ? std::bit_width(unsigned(team) - 1) * barrier_latency / 2
                                              : 0)) +
          std::ceil(blocks / site.hardware.multiprocessors) * bytes_per_block / 60;
      task.candidates.push_back({fmt::format("team {} threads {}", team, threads), estimate,
                                 [=] { return write_reduce(site, terms, team, threads, batch); }});
    }
  }
  return task;
}

Task rows_task(const Site& site) {
  constexpr int max_held_elements = 32;
  const Node& node = site.anchor();
  const int axis = node.is<Softmax>() ? node.as<Softmax>()->axis : node.as<Normalize>()->axis;
  const int lanes = widest_vector(node.shape[axis], loaded_type(site));
  const Dim vectors = node.shape[axis] / lanes;
  const std::int64_t typical = std::max<std::int64_t>(site.typical(vectors), 1);
  const std::int64_t rows = site.typical(shape::product(without_axis(node.shape, axis)));
  Task task{std::string(kind_name(node.op)), {}, 5 * site.typical(node.elements())};
  for (int team = 1; team <= 1024 && team < 2 * typical; team *= 2) {
    const int threads = std::max(team, 128);
    // The widest teams have the fewest registers.
    const bool fits =
        vectors.bounds().max <= team * (team > 512 ? 1 : std::min(8, max_held_elements / lanes));
    const int held =
        fits ? static_cast<int>(std::max<std::int64_t>(ceil_div(vectors.bounds().max, team), 1)) : 0;
    const std::int64_t each = fits ? held : ceil_div(typical, team);
    const double loads = fits ? 1 : 3.0 * ceil_div(each, 4);
    const double sparse = team * lanes < 32 ? 100 : 0;
    const double estimate =
        waves(site, 1.0 * rows * team) *
        (loads * load_latency + (team > 32 ? 2 * barrier_latency : 0) + each * (lanes * 12 + sparse));
    task.candidates.push_back({fmt::format("team {}", team), estimate,
                               [=] { return write_rows(site, axis, lanes, team, threads, held); }});
  }
  return task;
}

}  // namespace stoker::codegen::cuda
