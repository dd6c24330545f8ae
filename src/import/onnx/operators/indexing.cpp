#include "ops/indexing.h"

#include <array>

#include "import/onnx/operators.h"
#include "ops/elementwise.h"
#include "ops/known.h"
#include "ops/movement.h"
#include "ops/selection.h"

namespace stoker::onnx {
namespace {

Edge gather_slices(Call& in) { return ops::take(in.input(0), in.input(1), in.axis(in.input(0)->rank(), 0)); }

Edge gather_elements(Call& in) {
  return ops::take_along(in.input(0), in.input(1), in.axis(in.input(0)->rank(), 0));
}

Edge gather_points(Call& in) {
  return ops::take_points(in.input(0), in.input(1), ops::axis_of(in.input(1), in.integer("batch_dims", 0)));
}

std::optional<Reduction> scatter_reduction(Call& in) {
  using enum Reduction;
  return in.choice<std::optional<Reduction>>(
      "reduction", {{"none", std::nullopt}, {"add", sum}, {"mul", product}, {"min", min}, {"max", max}});
}

Edge scatter_elements(Call& in) {
  return ops::put_along(in.input(0), in.input(1), in.input(2), in.axis(in.input(0)->rank(), 0),
                        scatter_reduction(in));
}

Edge scatter_points(Call& in) {
  return ops::put_points(in.input(0), in.input(1), in.input(2), scatter_reduction(in));
}

Edge tensor_scatter(Call& in) {
  const Edge cache = in.input(0);
  const Edge update = in.input(1);
  const int axis = in.axis(cache->rank(), -2);
  Edge target = ops::positions(update, axis);
  if (const Edge starts = in.optional_input(2)) target = target + ops::along(starts, 0, update->rank());
  if (in.choice<bool>("mode", {{"linear", false}, {"circular", true}})) {
    target = ops::floor_mod(target, ops::dim_like(target, ops::size(cache, axis)));
  }
  return scatter(cache, target, update, axis);
}

Edge one_hot(Call& in) {
  const Edge indices = in.input(0);
  const Dim depth = ops::extents_from(reshape(in.input(1), {1})).front();
  const Edge values = reshape(in.input(2), {2});
  return select(ops::one_hot(indices, depth, in.axis(indices->rank() + 1, -1)), ops::element(values, 1),
                ops::element(values, 0));
}

Edge reverse_sequence(Call& in) {
  const Edge x = in.input(0);
  return ops::reverse_sequences(x, in.input(1), ops::axis_of(x, in.integer("time_axis", 0)),
                                ops::axis_of(x, in.integer("batch_axis", 1)));
}

Edges top_k(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.axis(x->rank(), -1);
  const Dim count =
      in.has("k") ? in.integer("k") : ops::size_from(in.input(1), {0, ops::size(x, axis).bounds().max});
  const Edge indices = ops::top_positions(x, axis, count, in.flag("largest", true));
  return {gather(x, indices, axis), indices};
}

Edge non_zero(Call& in) { return ops::nonzero(in.input(0)); }

Edge compress(Call& in) {
  const Edge x = in.has("axis") ? in.input(0) : ops::flatten(in.input(0));
  return ops::take(x, ops::true_positions(in.input(1)), in.axis(x->rank(), 0));
}

Edges unique(Call& in) {
  const Edge x = in.has("axis") ? in.input(0) : ops::flatten(in.input(0));
  const int axis = in.axis(x->rank(), 0);
  const ops::Groups groups = ops::group_equal(x, axis, in.flag("sorted", true), ops::Nans::equal);
  return {ops::take(x, groups.firsts, axis), groups.firsts, groups.membership, groups.counts};
}

constexpr auto table = std::to_array<Operator>({
    {"Compress", 9, compress, "Sized by data."},
    {"Gather", 1, gather_slices},
    {"GatherElements", 11, gather_elements},
    {"GatherND", 11, gather_points},
    {"NonZero", 9, non_zero, "Sized by data."},
    {"OneHot", 9, one_hot},
    {"ReverseSequence", 10, reverse_sequence},
    {"Scatter", 9, scatter_elements},
    {"ScatterElements", 11, scatter_elements},
    {"ScatterND", 11, scatter_points},
    {"TensorScatter", 24, tensor_scatter},
    {"TopK", 1, top_k},
    {"Unique", 11, unique, "Sized by data."},
});

}  // namespace

Table indexing_operators() { return table; }

}  // namespace stoker::onnx
