#include "passes/normalize_in_place.h"

#include <algorithm>
#include <optional>

#include "ir/builder.h"

namespace stoker::passes {
namespace {

using namespace ir;

// A smaller tensor is transposed sooner than a dozen steps can start.
constexpr std::int64_t least_elements = 1 << 15;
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

// It has an element for every channel, so that the maps which read it keep whole rows.
Edge mean_over(Edge x, const Extent& extent) {
  const Edge by_channel = mean(x, extent.pixels);
  if (extent.group_size == 1) return by_channel;
  const Dims groups{by_channel->elements() / extent.group_size, extent.group_size};
  return reshape(broadcast(mean(reshape(by_channel, groups), {1}), groups), by_channel->shape);
}

}  // namespace

Edge normalize_in_place(Edge x, const Normalize& op) {
  const Edge transposed = x->is<Reshape>() ? x->operands[0] : x;
  if (!transposed->is<Transpose>() || x->type != DataType::fp32 || op.axis != x->rank() - 1 || !op.center)
    return {};
  const Edge source = transposed->operands[0];
  if (source->elements().hint() < least_elements || source->shape.back().hint() < least_channels ||
      is_from_input(source))
    return {};
  const std::optional<Extent> extent = find_extent(transposed, x->shape.back());
  if (!extent) return {};

  const Edge center = mean_over(source, *extent);
  // Each use has a difference of its own, since one that they shared would be stored.
  const Edge deviation = center - source;
  const Edge scale = 1 / map(Opcode::sqrt, {mean_over(deviation * deviation, *extent) + op.epsilon});
  return reshape(transpose((source - center) * scale, transposed->as<Transpose>()->order), x->shape);
}

}  // namespace stoker::passes
