#include "ops/movement.h"

#include <algorithm>
#include <array>

#include "import/onnx/operators.h"
#include "ops/known.h"

namespace stoker::onnx {
namespace {

Values identity(Call& in) { return {in.value(0)}; }

// An entry of 0 copies the input's dimension, and one of -1 takes what is left. An entry that is worked out
// from sizes is taken as a size: were it 0 and meant otherwise, the run would fail on the number of elements.
Edge reshape_to(Call& in) {
  const Edge x = in.input(0);
  const Dims entries = in.required_sizes(1, "shape");
  Dims shape, others;
  Dim open_entries = 0;
  for (const Dim& entry : entries) {
    const bool may_copy = !in.flag("allowzero") && (entry == 0 || entry.bounds().min < 0);
    const std::size_t axis = shape.size();
    expect(!may_copy || entry != 0 || axis < x->shape.size(),
           "entry {} of the shape has no dimension to copy", axis);
    require(in.graph(), less_equal(-1, entry), "the shape has an entry below -1");
    shape.push_back(may_copy && axis < x->shape.size() ? select(equal(entry, 0), x->shape[axis], entry)
                                                       : entry);
    others.push_back(entry.bounds().min < 0 ? max(shape.back(), 1) : shape.back());
    open_entries = open_entries + less(entry, 0);
  }
  require(in.graph(), less_equal(open_entries, 1), "the shape has more than one entry of -1");
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim is_open = less(entries[axis], 0);
    if (is_open != 0) shape[axis] = max(select(is_open, ops::remaining_size(x, others), shape[axis]), 0);
  }
  return reshape(x, shape);
}

Edge flatten(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.integer("axis", 1) == x->rank() ? x->rank() : in.axis(x->rank(), 1);
  return ops::flatten(ops::flatten(x, axis, x->rank()), 0, axis);
}

Edge squeeze(Call& in) {
  const Edge x = in.input(0);
  const std::optional<Integers> given = in.input_or_attribute(1, "axes");
  if (given && !given->empty()) return ops::squeeze(x, ops::normalize_axes(*given, x->rank()));
  Axes axes;
  for (int axis = 0; axis < x->rank(); ++axis) {
    if (in.assume(equal(x->shape[axis], 1))) axes.push_back(axis);
  }
  return ops::squeeze(x, axes);
}

Edge unsqueeze(Call& in) {
  const Integers axes = in.has("axes") ? in.integers("axes") : in.known_integers(1);
  return ops::unsqueeze(in.input(0),
                        ops::normalize_axes(axes, in.input(0)->rank() + static_cast<int>(axes.size())));
}

Edge transpose_axes(Call& in) {
  const Edge x = in.input(0);
  if (in.has("perm")) return transpose(x, ops::normalize_axes(in.integers("perm"), x->rank()));
  const Axes order = ops::axis_range(0, x->rank());
  return transpose(x, {order.rbegin(), order.rend()});
}

Edge expand(Call& in) { return ops::expand(in.input(0), ops::extents_from(in.input(1))); }
Edge tile(Call& in) { return ops::tile(in.input(0), ops::extents_from(in.input(1))); }

Edge concatenate(Call& in) {
  Edges parts = in.inputs();
  // PyTorch lets an empty vector join tensors of any rank, and exports it so.
  const int rank = std::ranges::max(parts, {}, [](Edge part) { return part->rank(); })->rank();
  std::erase_if(parts, [&](Edge part) { return part->rank() < rank && part->shape == Dims{0}; });
  return concat(parts, in.axis(rank, 1));
}

Edges split(Call& in) {
  const Edge x = in.input(0);
  const int axis = in.axis(x->rank(), 0);
  const std::optional<Dims> lengths = in.sizes(1, "split");
  if (lengths && !lengths->empty()) return ops::split(x, axis, *lengths);
  expect(in.integer("num_outputs", in.output_count()) == in.output_count(),
         "num_outputs is not the number of outputs");
  return ops::chunk(x, axis, in.output_count());
}

// The axes that an input or attribute lists, or else the first `count`.
Axes listed_axes(Call& in, int index, std::size_t count) {
  const std::optional<Integers> given = in.input_or_attribute(index, "axes");
  const Axes first = ops::axis_range(0, static_cast<int>(count));
  Axes axes = ops::normalize_axes(given.value_or(Integers(first.begin(), first.end())), in.input(0)->rank());
  expect(axes.size() == count, "{} axes are given for {} values", axes.size(), count);
  return axes;
}

Edge slice_ranges(Call& in) {
  Edge x = in.input(0);
  // A loop over offsets cuts each bound from a longer list, and no formula shows that one element comes of
  // it.
  const auto list = [&](int index, std::string_view name) {
    const Edge given = in.optional_input(index);
    if (!given || given->elements().is_constant() || given->elements().symbol())
      return in.required_sizes(index, name);
    return ops::sizes_from(require_shape(given, {1}, "a list of varying length must have one element"));
  };
  const Dims starts = list(1, "starts"), ends = list(2, "ends");
  const Axes axes = listed_axes(in, 3, starts.size());
  const Integers steps = in.optional_input(4) ? in.known_integers(4) : Integers(starts.size(), 1);
  expect(ends.size() == starts.size() && steps.size() == starts.size(),
         "starts, ends and steps differ in length");
  for (std::size_t i = 0; i < axes.size(); ++i)
    x = ops::slice_range(x, axes[i], starts[i], ends[i], steps[i]);
  return x;
}

Edge pad_axes(Call& in) {
  using enum ops::Border;
  Edge x = in.input(0);
  const Dims amounts = in.required_sizes(1, "pads");
  const Axes axes = listed_axes(in, 3, in.optional_input(3) ? amounts.size() / 2 : x->shape.size());
  expect(amounts.size() == 2 * axes.size(), "{} pads are given for {} axes", amounts.size(), axes.size());
  const auto border = in.choice<std::optional<ops::Border>>(
      "mode", {{"constant", std::nullopt}, {"edge", edge}, {"reflect", reflect}, {"wrap", wrap}});

  Dims before(x->rank(), 0), after(x->rank(), 0);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    before[axes[i]] = amounts[i];
    after[axes[i]] = amounts[axes.size() + i];
  }
  if (!border) {
    const Edge fill = in.optional_scalar(2);
    return pad(x, before, after, fill ? fill : number_like(x, in.real("value", 0)));
  }
  for (const int axis : axes) x = ops::extend_axis(x, axis, before[axis], after[axis], *border);
  return x;
}

Edge center_crop_pad(Call& in) {
  Edge x = in.input(0);
  const Dims lengths = ops::extents_from(in.input(1));
  const Axes axes = listed_axes(in, 2, lengths.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const Dim growth = lengths[i] - ops::size(x, axes[i]);
    const Dim before = max(growth, 0) / 2 - max(-growth, 0) / 2;
    x = ops::pad_axis(x, axes[i], before, growth - before);
  }
  return x;
}

Edge trilu(Call& in) {
  const Edge offset = in.optional_scalar(1);
  return ops::triangle(in.input(0), offset ? offset : dim_value(in.graph(), 0), in.flag("upper", true));
}

Edge depth_to_space(Call& in) {
  return ops::depth_to_space(in.input(0), in.integer("blocksize"),
                             in.choice<bool>("mode", {{"DCR", false}, {"CRD", true}}));
}

Edge space_to_depth(Call& in) { return ops::space_to_depth(in.input(0), in.integer("blocksize")); }

constexpr auto table = std::to_array<Operator>({
    {"CenterCropPad", 18, center_crop_pad},
    {"Concat", 1, concatenate},
    {"DepthToSpace", 1, depth_to_space},
    {"Expand", 8, expand},
    {"Flatten", 1, flatten},
    {"Identity", 1, identity},
    {"Pad", 2, pad_axes, "`axes` is structural."},
    {"Reshape", 1, reshape_to},
    {"Slice", 1, slice_ranges, "`axes` and `steps` are structural."},
    {"SpaceToDepth", 1, space_to_depth},
    {"Split", 2, split},
    {"Squeeze", 1, squeeze, "`axes` is structural. Without it, whether a dynamic dimension is 1 is assumed."},
    {"Tile", 6, tile},
    {"Transpose", 1, transpose_axes},
    {"Trilu", 14, trilu},
    {"Unsqueeze", 1, unsqueeze, "`axes` is structural."},
});

}  // namespace

Table movement_operators() { return table; }

}  // namespace stoker::onnx
