#include "passes/normalize_in_place.h"

#include <algorithm>
#include <optional>

#include "ir/builder.h"

namespace stoker::passes {
namespace {

using namespace ir;

constexpr std::int64_t least_channels = 16;

// The transpose of a layer's result meets its inverse at the next layer, but an input's has to be done
// anyway.
bool is_from_input(Edge x) {
  while (x->is<Map, Reshape>()) x = x->operands[0];
  return x->is<Input>();
}

/// What one row of the norm covers in a tensor with its channels last.
struct Extent {
  Axes pixels;
  /// The adjacent channels that go together.
  Dim group_size;
};

std::optional<Extent> find_extent(Edge transposed, const Dim& row) {
  const Axes& order = transposed->as<Transpose>()->order;
  const auto channels = std::ranges::max_element(order);
  Axes pixels(channels + 1, order.end());
  const Dim area = shape::product(std::span(transposed->shape).last(pixels.size()));
  if (pixels.empty() || !shape::is_multiple(row, area)) return std::nullopt;
  const Dim group_size = row / area;
  if (!group_size.is_constant() || !shape::is_multiple(transposed->operands[0]->shape.back(), group_size))
    return std::nullopt;
  std::ranges::sort(pixels);
  return Extent{pixels, group_size};
}

Edge group_means(Edge x, const Extent& extent) {
  const Edge by_channel = mean(x, extent.pixels);
  if (extent.group_size == 1) return by_channel;
  return mean(reshape(by_channel, {by_channel->elements() / extent.group_size, extent.group_size}), {1});
}

// It has an element for every channel of `x`, so that the maps which read it keep whole rows.
Edge spread(Edge by_group, Edge x, const Extent& extent) {
  if (extent.group_size == 1) return by_group;
  Dims shape = x->shape;
  for (const int axis : extent.pixels) shape[axis] = 1;
  return reshape(broadcast(by_group, {by_group->shape[0], extent.group_size}), shape);
}

}  // namespace

Edge normalize_in_place(Edge x, const Normalize& op) {
  const Edge transposed = x->is<Reshape>() ? x->operands[0] : x;
  if (!transposed->is<Transpose>() || x->type == DataType::fp64 || op.axis != x->rank() - 1 || !op.center)
    return {};
  const Edge source = transposed->operands[0];
  if (source->shape.back().hint() < least_channels || is_from_input(source)) return {};
  const std::optional<Extent> extent = find_extent(transposed, x->shape.back());
  if (!extent) return {};

  const Edge wide = cast(source, DataType::fp32);
  const Edge center = spread(group_means(wide, *extent), wide, *extent);
  // Each use has a difference of its own, since one that they shared would be stored.
  const Edge deviation = center - wide;
  const Edge variance = group_means(deviation * deviation, *extent);
  const Edge scale = spread(1 / map(Opcode::sqrt, {variance + op.epsilon}), wide, *extent);
  return reshape(transpose(cast((wide - center) * scale, x->type), transposed->as<Transpose>()->order),
                 x->shape);
}

}  // namespace stoker::passes
