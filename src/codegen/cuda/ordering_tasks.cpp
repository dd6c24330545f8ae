// The kernels whose results depend on the order along a line.

#include <algorithm>

#include "base/data_type.h"
#include "base/integer.h"
#include "codegen/cuda/lines.h"
#include "codegen/cuda/tasks.h"

namespace stoker::codegen::cuda {
namespace {

using namespace ir;

Task single(std::string kind, std::int64_t operations, std::function<Kernel()> write) {
  return {std::move(kind), {{"", 0, std::move(write)}}, operations};
}

// Room for a position for each element of `x`.
Place add_workspace(const Site& site, Edge x) {
  return {site.plan.temporary(x->elements() * sizeof(std::int64_t)), DataType::int64};
}

void define_workspace(KernelSource& source, const Place& workspace, Edge x) {
  source.cover(2 * x->elements());
  source.add_member(
      fmt::format("  DEVICE Index* workspace() const {{ return reinterpret_cast<Index*>({}); }}\n",
                  source.write(workspace)));
}

}  // namespace

Task cumulate_task(const Site& site) {
  const Node& node = site.anchor();
  return single("cumulate", site.typical(node.elements()), [=, &node] {
    constexpr int threads = 128;
    const auto [reduction, axis] = *node.as<Cumulate>();
    const Dim lines = shape::product(without_axis(node.shape, axis));
    const int team =
        site.typical(node.shape[axis]) > 16 && site.typical(lines) < 64 * site.hardware.multiprocessors
            ? threads
            : 1;
    KernelSource source(site.plan, "cumulate.cuh");
    source.alias("Op", fmt::format("::{}", combiner_of(reduction)));
    source.alias("Sum", register_type(node.type));
    source.constant("team", team);
    source.size("lines", lines);
    source.size("length", node.shape[axis]);
    define_line_input(site, source, "input", node.operands[0], axis, 1);
    define_line_epilogue(site, source, axis, 1);
    return source.finish({ceil_div(lines, Dim(threads / team)), threads});
  });
}

Task sort_task(const Site& site) {
  const Node& node = site.anchor();
  const Place workspace = add_workspace(site, &node);
  return single("sort", site.typical(node.elements()), [=, &node] {
    const auto [axis, is_descending] = *node.as<Sort>();
    KernelSource source(site.plan, "sort.cuh");
    source.constant("is_descending", is_descending);
    source.size("length", node.shape[axis]);
    define_workspace(source, workspace, &node);
    define_line_input(site, source, "input", node.operands[0], axis, 1);
    define_line_epilogue(site, source, axis, 1);
    const auto threads = std::clamp<std::int64_t>(round_up(site.typical(node.shape[axis]) / 2, 32), 32, 1024);
    return source.finish({shape::product(without_axis(node.shape, axis)), static_cast<int>(threads)});
  });
}

Task scatter_task(const Site& site) {
  const Node& node = site.anchor();
  const Edge updates = node.operands[2];
  return single("scatter", site.typical(updates->elements()), [=, &node] {
    constexpr int threads = 128;
    const auto [axis, reduction] = *node.as<Scatter>();
    const bool is_atomic = is_float(node.type) ? reduction == Reduction::min || reduction == Reduction::max
                                               : is_integer(node.type) && size_of(node.type) >= 4 &&
                                                     reduction != Reduction::product;
    const Dim lines = shape::product(without_axis(updates->shape, axis));
    // Enough warps to fill a GPU, but no more to a line than pay for reading all its indices.
    const Dim owners = shape::min(ceil_div(Dim(8192), shape::max(lines, 1)), 512);
    const bool shares_lines =
        !is_atomic && site.typical(owners) >= 32 && site.typical(updates->shape[axis]) >= 64;
    KernelSource source(site.plan, "scatter.cuh");
    source.alias("Op", fmt::format("::{}", combiner_of(*reduction)));
    source.constant("is_atomic", is_atomic);
    source.constant("shares_lines", shares_lines);
    if (shares_lines) source.size("owners", owners);
    source.size("lines", lines);
    source.size("length", updates->shape[axis]);

    define_line_input(site, source, "update", updates, axis, 1);
    DeviceFunction target(source, 1);
    Position position = position_in_line(target, updates->shape, axis);
    Guard valid;
    position[axis] = Evaluator(site, target).checked_index(node, position, node.shape[axis], valid);
    target.define(fmt::format("{}*", memory_type(node.type)), "target",
                  fmt::format("{} ? {} + {} : nullptr", target.all_of(valid).text,
                              source.write(site.memory.place(&node)),
                              target.value_of(flatten(position, node.shape)).text));
    const Dim items = is_atomic ? updates->elements() : shares_lines ? lines * owners * 32 : lines;
    return source.finish({ceil_div(items, Dim(threads)), threads});
  });
}

Task nms_task(const Site& site) {
  const Node& node = site.anchor();
  const Edge scores = node.operands[1];
  const Place workspace = add_workspace(site, scores);
  return single("nms", site.typical(scores->elements()), [=, &node] {
    constexpr int threads = 256;
    const Dims lines = without_axis(scores->shape, 2);
    KernelSource source(site.plan, "nms.cuh");
    source.size("length", scores->shape[2]);
    source.size("most", node.shape[2]);
    define_workspace(source, workspace, scores);
    define_line_input(site, source, "score", scores, 2, 1);

    DeviceFunction threshold(source, 1);
    threshold.define_vector("float", "threshold", Evaluator(site, threshold).element(node.operands[2], {}));
    DeviceFunction box(source, 4);
    Guard none;
    const Position corner{unflatten(box.parameter(shape::product(lines)), lines)[0],
                          box.parameter(scores->shape[2]), box.lanes_along(4, none)};
    box.define_vector("float", "box", Evaluator(site, box).element(node.operands[0], corner));
    define_line_epilogue(site, source, 2, 1);
    return source.finish({shape::product(lines) * shape::min(node.shape[2], 1), threads});
  });
}

}  // namespace stoker::codegen::cuda
